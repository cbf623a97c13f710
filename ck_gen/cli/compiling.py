"""check and compile."""

import sys
from typing import Any

import click

import ck_gen
from ck_gen.cli.app import main, note, noting_cpu_time, output
from ck_gen.cli.options import (
    COMPILER_OPTIONS,
    LIBRARY_OPTIONS,
    format_option,
    selecting,
    selecting_for_gpus,
    with_options,
)
from ck_gen.commands.selection import Selection, load_each


@main.command(epilog="my_gemms.cpp")
@selecting
def check(selection: Selection) -> None:
    """Find instances that won't compile, or faults in a tuned table."""
    from ck_gen.commands.check import check_selection

    report = check_selection(selection)
    output("".join(f"{finding}\n" for finding in report.findings))
    note(report.summary)
    sys.exit(not report.ok)


@main.command("compile", epilog="--tuned tuned.csv -o kernels")
@selecting_for_gpus
@format_option("table", "json")
@click.option("-o", "--output", "folder", metavar="DIR", help="Also build the library here.")
@click.option("--device-only", is_flag=True, help="Only the report, with no host code if it can.")
@with_options(LIBRARY_OPTIONS)
@with_options(COMPILER_OPTIONS)
def compile_(selections: list[Selection], format_: str, folder: str | None, **options: Any) -> None:
    """Compile instances, and report on each."""
    from ck_gen.catalog.checks import unrunnable_warning
    from ck_gen.report import compiled

    catalogs, tuned = load_each(selections)
    for warning in filter(None, map(unrunnable_warning, catalogs)):
        note(f"warning: {warning}")
    with noting_cpu_time():
        report = ck_gen.compile_instances(
            catalogs, folder, ck=selections[0].sources.ck, tuned=tuned, **options
        )
    output(report.to_json() if format_ == "json" else compiled.table(report))
    note(compiled.summary(report))
    sys.exit(not report.ok)
