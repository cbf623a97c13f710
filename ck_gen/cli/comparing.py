"""diff and trace."""

import sys
from pathlib import Path

import click

import ck_gen
from ck_gen.cli.app import main, note, output, terminal_width
from ck_gen.cli.options import Selection, format_option, selecting_from

_PARTS_OF_A_TREE = ("include/ck/ck.hpp", "library/src", "projects/composablekernel")
_rows_option = click.option("--rows", "all_rows", is_flag=True, help="Show every row.")
_format_option = format_option("text", "csv", "json")


@main.command()
@selecting_from(click.argument("sources", nargs=2, metavar="OLD NEW"))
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
    selection: Selection, new_arch: str | None, format_: str, all_rows: bool, fail_on: list[str]
) -> None:
    """Compare two CK trees, GPUs, manifests or sources."""
    from ck_gen.report.differences import document

    if selection.tuned:
        raise click.UsageError("diff compares instances, not tuned tables.")
    old, new = selection.sources
    sides = [_side(selection, old), _side(selection._replace(arch=new_arch or selection.arch), new)]
    # A tree has no GPU of its own, so beside a manifest it takes that one's.
    first, second = sorted(range(2), key=lambda side: not _is_manifest(sides[side]))
    catalogs = {first: sides[first].load()}
    if not (sides[second].arch or _is_manifest(sides[second])) and _is_manifest(sides[first]):
        sides[second] = sides[second]._replace(arch=catalogs[first].gpu.name)
    catalogs[second] = sides[second].load()
    difference = ck_gen.diff(catalogs[0], catalogs[1])
    output(document(difference).render(format_, all_rows=all_rows, width=terminal_width()))
    if difference.lost:
        note(f"ck-gen: warning: types and layouts left without an instance: {len(difference.lost)}")
    is_loss = "removed" in fail_on and difference.lost
    sys.exit(bool(is_loss or any(getattr(difference, kind) for kind in fail_on)))


def _is_manifest(side: Selection) -> bool:
    from ck_gen.loading.loader import is_manifest

    return any(map(is_manifest, map(Path, side.sources)))


def _side(selection: Selection, name: str) -> Selection:
    # An id that one side lacks is a difference, not an error.
    ids = [f"{id_.rpartition('_')[2]}*" for group in selection.ids for id_ in group.split(",")]
    selection = selection._replace(
        ids=(), where=(*selection.where, *[f"id={','.join(ids)}"] * bool(ids))
    )
    path = Path(name)
    if name.startswith("gfx") and not path.suffix and not path.exists():
        if selection.arch:
            raise click.UsageError(f"{name} names its GPU, so it takes no --arch or --new-arch.")
        return selection._replace(sources=(), arch=name)
    if any((path / part).exists() for part in _PARTS_OF_A_TREE):
        return selection._replace(sources=(), ck=name)
    folders = [f"folder={','.join(selection.folders)}"] if selection.folders else []
    where = (*selection.where, *folders)
    return selection._replace(sources=(str(path),), folders=(), all_folders=False, where=where)


@main.command()
@click.argument("file")
@click.argument("other", required=False)
@selecting_from(
    click.option(
        "--source",
        "sources",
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
    profile = ck_gen.read_trace(file, catalog, ck=selection.ck)
    if other:
        comparison = ck_gen.compare_traces(
            profile, ck_gen.read_trace(other, catalog, ck=selection.ck)
        )
        document = traces.comparison_document(comparison)
    else:
        document = traces.profile_document(profile)
    output(document.render(format_, all_rows=all_rows))  # cut to fit, names would say nothing
