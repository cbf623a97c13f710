"""fetch, list, show and generate."""

import os
import sys

import click

import ck_gen
from ck_gen.cli.app import main, note, output, terminal_width
from ck_gen.cli.options import Selection, format_option, output_option, selecting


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
def generate(selection: Selection, folder: str, dep_target: str) -> None:
    """Write the instances as a C++ library."""
    from ck_gen.io.stamp import Stamp

    stamp = Stamp(["generate", selection, folder, dep_target])
    if summary := stamp.summary_if_current():
        note(f"{summary}\n{folder} is up to date")
        return
    catalog, tuned = selection.load_with_table()
    written = ck_gen.generate(catalog, folder, ck=selection.ck, dep_target=dep_target, tuned=tuned)
    ck = selection.ck or os.environ.get("CK_DIR", ".")
    named = [folder, ck, *selection.sources, *selection.include_dirs, *selection.other_files]
    stamp.record(catalog.summary(), written.fingerprints, named)
    note(f"{catalog.summary()}\n{written}")
