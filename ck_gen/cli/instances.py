"""fetch, list, show, generate and cmake-file."""

import sys
from typing import Any

import click

import ck_gen
from ck_gen.cli.app import main, note, output, terminal_width
from ck_gen.cli.options import (
    LIBRARY_OPTIONS,
    format_option,
    output_option,
    selecting,
    selecting_for_gpus,
    with_options,
)
from ck_gen.commands.selection import Selection
from ck_gen.io.paths import TEMPLATES


@main.command(epilog="")
def fetch() -> None:
    """Download the pinned CK tree and print its folder."""
    output(f"{ck_gen.fetch()}\n")


@main.command("list", epilog="--dtype bf16 --layout rcr")
@selecting
@format_option("table", "summary", "json", "csv", "cpp")
def list_(selection: Selection, format_: str) -> None:
    """Print the instances in SOURCE files, or in CK's library."""
    catalog = selection.load(keep_going=True)
    output(ck_gen.listing(catalog, format_, width=terminal_width()))
    note(catalog.summary())
    sys.exit(bool(catalog.errors))


@main.command(epilog="0d39f3e0e9fd")
@click.argument("id_", metavar="ID")
@selecting
def show(id_: str, selection: Selection) -> None:
    """Print the instance with an id, or all that have a type string."""
    catalog = selection.load()
    output("\n".join(ck_gen.describe(entry, catalog.gpu.name) for entry in catalog.named(id_)))


@main.command(epilog="--shapes shapes.csv --dtype bf16 -o kernels")
@selecting_for_gpus
@output_option
@click.option(
    "--dep-target",
    default="manifest.json",
    show_default=True,
    help="The target that the depfile names.",
)
@with_options(LIBRARY_OPTIONS)
def generate(selections: list[Selection], folder: str, **options: Any) -> None:
    """Write the instances as a C++ library."""
    from ck_gen.commands.generate import generate_if_stale

    note(generate_if_stale(selections, folder, **options))


@main.command("cmake-file", epilog="")
def cmake_file() -> None:
    """Print the CMake file that defines ck_gen_add_library()."""
    output(f"{TEMPLATES / 'ck_gen.cmake'}\n")
