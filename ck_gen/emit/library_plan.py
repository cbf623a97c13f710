"""What a library holds: its instances, the GPUs of each, and its name."""

import functools
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import FP8_TYPES, brief
from ck_gen.ck.tree import CkTree, find_tree
from ck_gen.emit import own_types
from ck_gen.emit.safeguards import Safeguards
from ck_gen.emit.savings import Savings, choose_savings
from ck_gen.errors import CkGenError, UsageError, counted
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import StrPath
from ck_gen.loading.binding import in_tree
from ck_gen.workload.tuned import TunedTable
from ck_gen.workload.tuned_file import load_tuned

DEFAULT_NAME = "ck_gen"
_TAKEN_NAMES = """ck ck_tile hip std main
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while
    xor xor_eq""".split()  # noqa: SIM905

Catalogs = Catalog | Iterable[Catalog]
"""One, or one for each GPU."""
Tables = TunedTable | StrPath | Sequence[TunedTable] | None

log = logging.getLogger(__name__)


@attrs.frozen
class LibraryPlan:
    catalogs: tuple[Catalog, ...]
    tables: tuple[TunedTable, ...]
    tree: CkTree
    name: str
    is_lean: bool
    is_drop_in: bool
    inputs: Inputs
    """What the library depends on. Writing its files adds to it."""

    @property
    def gpus(self) -> list[Gpu]:
        return [catalog.gpu for catalog in self.catalogs]

    @property
    def namespace(self) -> str:
        return self.name.replace("-", "_")

    @functools.cached_property
    def whole(self) -> Catalog:
        """The instances of all GPUs, in a catalog for the first."""
        first, *others = self.catalogs
        entries, context = {entry.id: entry for entry in first}, first.context
        for other in others:
            entries = {entry.id: entry for entry in other} | entries
            context = context.with_options(other.context.options)
            context = attrs.evolve(context, uses=context.uses | other.context.uses)
        return attrs.evolve(first, entries=tuple(entries.values()), context=context)

    @functools.cached_property
    def savings(self) -> Savings:
        return choose_savings(self.whole, self.tree, self.tables, gpus=self.gpus, lean=self.is_lean)

    def safeguards(self, gpus: Sequence[Gpu]) -> Safeguards:
        return Safeguards(self.tree, gpus, self.name, self.namespace)

    def gpus_of(self, entry: Entry) -> tuple[Gpu, ...]:
        return tuple(catalog.gpu for catalog in self.catalogs if entry in catalog)

    def by_gpus(self) -> dict[tuple[Gpu, ...], Catalog]:
        """The instances that are compiled for the same GPUs."""
        groups = defaultdict(list)
        for entry in self.whole:
            groups[self.gpus_of(entry)].append(entry)
        return {g: attrs.evolve(self.whole, gpu=g[0], entries=tuple(e)) for g, e in groups.items()}


def plan_library(
    catalogs: Catalogs, ck: StrPath | None, tuned: Tables, name: str, *, lean: bool, drop_in: bool
) -> LibraryPlan:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name) or name in _TAKEN_NAMES:
        raise UsageError(
            f"'{name}' can't name a library and its namespace; try one like my_kernels"
        )
    given = as_catalogs(catalogs)
    tables = as_tables(tuned, given)
    if len({catalog.gpu.fp8 for catalog in given}) > 1:
        given = _without_fp8(given, tables)

    ready = [ready_to_emit(catalog, ck or given[0].context.tree) for catalog in given]
    inputs = Inputs()
    for catalog, _ in ready:
        inputs.account |= catalog.context.inputs
    _, tree = ready[0]
    return LibraryPlan(tuple(c for c, _ in ready), tables, tree, name, lean, drop_in, inputs)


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


def _without_fp8(catalogs: list[Catalog], tables: Sequence[TunedTable]) -> list[Catalog]:
    kinds = " and ".join(f"{catalog.gpu.name} ({catalog.gpu.fp8.upper()})" for catalog in catalogs)
    cause = f"one library can't hold the fp8 of {kinds}"
    fp8 = {
        entry.id
        for catalog in catalogs
        for entry in catalog
        if not FP8_TYPES.isdisjoint(map(brief, entry.instance.arguments))
    }
    needed = {id_ for catalog in catalogs for id_, _ in catalog.context.uses}
    kept = [
        catalog.reject(lambda entry: cause if entry.id in fp8 else None) for catalog in catalogs
    ]
    if fp8 & needed.union(*(table.ids for table in tables)) or (fp8 and not all(kept)):
        raise CkGenError(f"{cause}; generate one for each kind, with a --name of its own")
    if fp8:
        log.warning("%s; left out: %s", cause, counted(len(fp8), "instance"))
    return kept


def ready_to_emit(catalog: Catalog, ck: StrPath | None) -> tuple[Catalog, CkTree]:
    if not catalog:
        raise CkGenError(f"no instance was found or selected for {catalog.gpu.name}")
    tree = find_tree(ck or catalog.context.tree)
    is_just_read = catalog.context.tree == tree.root
    catalog = in_tree(catalog, tree)
    build_files = Inputs()
    common_options(tree, [catalog.gpu], build_files)
    own_headers = own_types.verify(catalog, tree, is_just_read=is_just_read)
    inputs = catalog.context.inputs | build_files.account | own_headers
    return attrs.evolve(catalog, context=attrs.evolve(catalog.context, inputs=inputs)), tree
