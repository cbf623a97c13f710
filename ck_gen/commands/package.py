"""`package`, which takes each shape's first choice, as `select --format tuned` does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from ck_gen.commands.selection import Selection, for_distinct_gpus, load_each
from ck_gen.errors import CkGenError, Location, UsageError, errors_at
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature_text import in_short
from ck_gen.shapes.overrides import unfused
from ck_gen.torch_package.wheel import build_package, require_package_name
from ck_gen.tuning import DEFAULT_TOP
from ck_gen.tuning.ranking import rank, require_served
from ck_gen.tuning.table import TunedTable
from ck_gen.tuning.table_rows import first_choices


def package_for(selections: Sequence[Selection], folder: str, name: str, **options: Any) -> Path:
    """There is one selection for each GPU, and they differ in nothing else."""
    sources, files, filters, ranking = selections[0]
    require_package_name(name)
    if ranking.top != DEFAULT_TOP:
        raise UsageError("a package has one instance for each shape, so --top has no use here")
    if files.shape_files and files.tuned:
        raise UsageError("give either --shapes or --tuned")
    if not (files.shape_files or files.tuned or sources.paths or filters.ids):
        raise UsageError("say what to pack, with --shapes, --tuned, --id or a SOURCE")

    tables: list[TunedTable] | None
    if files.shape_files:
        files.shapes = list(map(_as_called, files.shapes))
        with errors_at(Location(", ".join(files.shape_files))):
            tables = list(map(_table_for, for_distinct_gpus(selections)))
        catalogs = [table.catalog for table in tables]
    else:
        catalogs, tables = load_each(selections)
    return build_package(catalogs, folder, name=name, tuned=tables, ck=sources.ck, **options)


def _as_called(shape: Shape) -> Shape:
    """The package repeats the scale of a whole tensor for each row, and adds a bias after MX."""
    if "+mx" in in_short(shape.dtype):
        return unfused(shape, ["bias"])
    return attrs.evolve(shape, dtype=shape.dtype.replace("tensorwise", "rowwise"))


def _table_for(selection: Selection) -> TunedTable:
    catalog, shapes, *_ = selection.load_unranked()
    _, units, max_split_k, allow_unserved = selection.ranking
    untyped = [shape.label for shape in shapes if not shape.dtype]
    if untyped and not (selection.filters.dtype or selection.sources.paths):
        raise CkGenError(f"{untyped[0]} has no dtype, and would get a kernel of each; pass --dtype")
    ranking = rank(catalog, shapes, 1, compute_units=units, max_split_k=max_split_k)
    require_served(ranking, allow_unserved=allow_unserved)
    return first_choices(catalog, ranking)
