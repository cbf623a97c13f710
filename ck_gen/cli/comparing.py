"""diff and trace."""

import sys

import click

import ck_gen
from ck_gen.cli.app import main, note, output, terminal_width
from ck_gen.cli.options import format_option, selecting_from
from ck_gen.commands.selection import Selection

_rows_option = click.option("--rows", "all_rows", is_flag=True, help="Show every row.")
_format_option = format_option("text", "csv", "json")


@main.command(epilog="gfx942 gfx950 --dtype bf16")
@selecting_from(click.argument("paths", nargs=2, metavar="OLD NEW"))
@click.option(
    "--source",
    "sources",
    multiple=True,
    metavar="SOURCE",
    help="Where two ids came from, such as a manifest.  [default: CK's library]",
)
@click.option("--new-arch", metavar="GPU", help="The GPU of NEW.  [default: --arch]")
@_format_option
@_rows_option
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice(["added", "removed", "changed"]),
    help="Exit with 1 if there is such an instance.",
)
def diff(
    selection: Selection,
    sources: tuple[str, ...],
    new_arch: str | None,
    format_: str,
    all_rows: bool,
    fail_on: list[str],
) -> None:
    """Compare two instances, CK trees, GPUs, manifests or sources."""
    from ck_gen.commands.diff import are_instances, diff_sides, has_any, named_instances
    from ck_gen.report.differences import document, document_of_instances

    if are_instances(selection.sources.paths):
        old, new = named_instances(selection, sources, new_arch)
        output(document_of_instances(old, new).render(format_, all_rows=True))
        sys.exit(bool(fail_on) and old.id != new.id)
    if sources:
        raise click.UsageError("--source is for comparing two ids.")
    difference = diff_sides(selection, new_arch)
    output(document(difference).render(format_, all_rows=all_rows, width=terminal_width()))
    if difference.lost:
        note(f"ck-gen: warning: types and layouts left without an instance: {len(difference.lost)}")
    sys.exit(has_any(difference, fail_on))


@main.command(epilog="kernel_trace.csv")
@click.argument("file")
@click.argument("other", required=False)
@selecting_from(
    click.option(
        "--source",
        "paths",
        multiple=True,
        metavar="SOURCE",
        help="Where the instances came from, such as a manifest.  [default: CK's library]",
    )
)
@_format_option
@_rows_option
def trace(file: str, other: str | None, selection: Selection, format_: str, all_rows: bool) -> None:
    """Name the instances in a GPU profile, or compare two profiles."""
    from ck_gen.report import traces

    catalog = selection.load()
    profile = ck_gen.read_trace(file, catalog, ck=selection.sources.ck)
    if other:
        comparison = ck_gen.compare_traces(
            profile, ck_gen.read_trace(other, catalog, ck=selection.sources.ck)
        )
        document = traces.comparison_document(comparison)
    else:
        document = traces.profile_document(profile)
    output(document.render(format_, all_rows=all_rows))  # cut to fit, names would say nothing
