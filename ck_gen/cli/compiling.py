"""check, compile and repro."""

import os
import sys
from pathlib import Path
from typing import Any

import click

import ck_gen
from ck_gen.cli.app import main, note, output
from ck_gen.cli.options import format_option, selecting
from ck_gen.commands.selection import Selection


@main.command()
@selecting
def check(selection: Selection) -> None:
    """Find instances that won't compile, or faults in a tuned table."""
    from ck_gen.commands.check import check_selection

    findings = check_selection(selection)
    output("".join(f"{problem}\n" for problem in findings.problems))
    note(findings.summary)
    sys.exit(not findings.ok)


@main.command("compile")
@selecting
@format_option("table", "json")
@click.option("-o", "--output", "folder", metavar="DIR", help="Also build the library here.")
@click.option(
    "--compiler", metavar="PATH", help="[default: hipcc or clang++, in $ROCM_PATH or $PATH]"
)
@click.option("--device-only", is_flag=True, help="Only the report, in half the time.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="[default: by cores and memory]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=1800,
    show_default=True,
    help="Seconds for one instance.",
)
@click.option("--cluster", metavar="ADDRESS", help="Compile on this Dask scheduler's workers.")
def compile_(selection: Selection, format_: str, folder: str | None, **options: Any) -> None:
    """Compile instances, and report on each."""
    from ck_gen.report import compiled

    catalog, tuned = selection.load_with_table()
    report = ck_gen.compile_instances(catalog, folder, ck=selection.ck, tuned=tuned, **options)
    output(report.to_json() if format_ == "json" else compiled.table(report))
    note(compiled.summary(report))
    sys.exit(not report.ok)


@main.command()
@click.argument("id_", metavar="ID")
@selecting
@click.option(
    "--size",
    default="",
    help="MxNxK[xB], or for a convolution G=,N=,C=,K=,image=,filter=,stride=,pad=",
)
@click.option("-o", "--output", "file", metavar="FILE", help="[default: standard output]")
def repro(id_: str, selection: Selection, size: str, file: str | None) -> None:
    """Write one instance as a standalone program."""
    from ck_gen.io.files import write_atomically

    name = Path(file or "repro.cpp").name
    text = ck_gen.reproducer(selection.load(), id_, size, ck=selection.ck, file_name=name)
    if file:
        write_atomically(Path(file), os.fsencode(text))
    else:
        output(text)
