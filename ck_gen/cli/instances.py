"""fetch, list, show and generate."""

import sys
from typing import Any

import click

import ck_gen
from ck_gen.cli.app import main, note, output, terminal_width
from ck_gen.cli.options import format_option, lean_option, output_option, selecting
from ck_gen.commands.selection import Selection


@main.command()
def fetch() -> None:
    """Download the pinned CK tree and print its folder."""
    output(f"{ck_gen.fetch()}\n")


@main.command("list")
@selecting
@format_option("table", "summary", "json", "csv", "cpp")
def list_(selection: Selection, format_: str) -> None:
    """Print the instances in SOURCE files, or in CK's library."""
    catalog = selection.load(keep_going=True)
    output(ck_gen.listing(catalog, format_, width=terminal_width()))
    note(catalog.summary())
    sys.exit(bool(catalog.errors))


@main.command()
@click.argument("id_", metavar="ID")
@selecting
def show(id_: str, selection: Selection) -> None:
    """Print one instance's parameters and origins."""
    output(ck_gen.describe(selection.load()[id_]))


@main.command()
@selecting
@output_option
@click.option(
    "--dep-target",
    default="manifest.json",
    show_default=True,
    help="The target that the depfile names.",
)
@lean_option
def generate(selection: Selection, folder: str, **options: Any) -> None:
    """Write the instances as a C++ library."""
    from ck_gen.commands.generate import generate_if_stale

    note(generate_if_stale(selection, folder, **options))
