"""Make catalogs and tables ready to be emitted, compiled or run."""

import logging
import os
from collections.abc import Iterable, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.names import brief
from ck_gen.ck.tree import CkTree, find_tree
from ck_gen.emit.library_plan import DEFAULT_NAME, LibraryPlan
from ck_gen.errors import CkGenError, UsageError, counted
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import StrPath
from ck_gen.library import own_types
from ck_gen.library.names import require_free_name
from ck_gen.library.registrations import read_registrations
from ck_gen.loading.binding import in_tree
from ck_gen.problems.dtypes import FP8_TYPES
from ck_gen.tuning.shortlist import uses_of
from ck_gen.tuning.table import TunedTable
from ck_gen.tuning.table_file import load_tuned

Catalogs = Catalog | Iterable[Catalog]
"""One, or one for each GPU."""
Tables = TunedTable | StrPath | Sequence[TunedTable] | None

log = logging.getLogger(__name__)


def plan_library(
    catalogs: Catalogs,
    ck: StrPath | None = None,
    tuned: Tables = None,
    name: str = DEFAULT_NAME,
    *,
    lean: bool = False,
    drop_in: bool = False,
) -> LibraryPlan:
    given = as_catalogs(catalogs)
    tables = as_tables(tuned, given)
    uses = frozenset(use for catalog in given for use in uses_of(catalog))
    if len({catalog.gpu.fp8 for catalog in given}) > 1:
        given = _without_fp8(given, {use.id for use in uses}.union(*(t.ids for t in tables)))
    for catalog in given:
        if not catalog:
            raise CkGenError(f"no instance was found or selected for {catalog.gpu.name}")

    tree, inputs = find_tree(ck or given[0].context.tree), Inputs()
    require_free_name(name, tree, given[0])
    fitted = tuple(_fitted_to(tree, catalog, inputs) for catalog in given)
    registrations = None
    if drop_in:
        is_for_workload = bool(uses or tables)
        registrations = read_registrations(fitted, tree, inputs, is_for_workload=is_for_workload)
    return LibraryPlan(
        catalogs=fitted,
        tables=tables,
        ranked_uses=uses,
        tree=tree,
        name=name,
        is_lean=lean,
        registrations=registrations,
        inputs=inputs,
    )


def as_catalogs(catalogs: Catalogs) -> list[Catalog]:
    given = [catalogs] if isinstance(catalogs, Catalog) else list(catalogs)
    if not given or not all(isinstance(catalog, Catalog) for catalog in given):
        raise UsageError("expected a catalog, or one for each GPU")
    if len({catalog.gpu for catalog in given}) < len(given):
        raise UsageError("two of these catalogs are for the same GPU")
    return given


def as_tables(tuned: Tables, catalogs: Sequence[Catalog]) -> tuple[TunedTable, ...]:
    """For each catalog its table, or none at all."""
    if tuned is None:
        return ()
    if isinstance(tuned, str | os.PathLike):
        return tuple(load_tuned(tuned, catalog) for catalog in catalogs)
    tables = [tuned] if isinstance(tuned, TunedTable) else list(tuned)
    if not all(isinstance(table, TunedTable) for table in tables):
        raise UsageError("tuned takes one file, or a TunedTable for each GPU")
    by_gpu = {table.gpu: table for table in tables}
    if lacking := [catalog.gpu.name for catalog in catalogs if catalog.gpu not in by_gpu]:
        raise UsageError(f"no tuned table is for {lacking[0]}")
    return tuple(by_gpu[catalog.gpu] for catalog in catalogs)


def _without_fp8(catalogs: list[Catalog], needed_ids: set[str]) -> list[Catalog]:
    kinds = " and ".join(f"{catalog.gpu.name} ({catalog.gpu.fp8.upper()})" for catalog in catalogs)
    cause = f"one library can't hold the fp8 of {kinds}"
    fp8 = {
        entry.id
        for catalog in catalogs
        for entry in catalog
        if not FP8_TYPES.isdisjoint(map(brief, entry.instance.arguments))
    }
    kept = [
        catalog.reject(lambda entry: cause if entry.id in fp8 else None) for catalog in catalogs
    ]
    if fp8 & needed_ids or (fp8 and not all(kept)):
        raise CkGenError(f"{cause}; generate one for each kind, with a --name of its own")
    if fp8:
        log.warning("%s; left out: %s", cause, counted(len(fp8), "instance"))
    return kept


def _fitted_to(tree: CkTree, catalog: Catalog, inputs: Inputs) -> Catalog:
    """Adds to `inputs` what the catalog's sources depend on."""
    is_just_read = catalog.context.tree == tree.root
    catalog = in_tree(catalog, tree)
    inputs.states |= catalog.context.inputs
    common_options(tree, [catalog.gpu], inputs)
    inputs.states |= own_types.verify(catalog, tree, is_just_read=is_just_read)
    return catalog
