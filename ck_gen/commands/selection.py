"""The options that choose instances, and the catalog that they come to.

This imports its work on first use, so that a `generate` with nothing to do ends quickly.
"""

import contextlib
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import ck_gen
from ck_gen.errors import CkGenError, Location, UsageError, errors_at
from ck_gen.io.paths import is_table

if TYPE_CHECKING:
    from ck_gen import Catalog, TunedTable
    from ck_gen.families.shared.shapes import Shape

log = logging.getLogger(__name__)


class Selection(NamedTuple):
    sources: tuple[str, ...]
    ck: str | None
    arch: str | None
    compiler: str | None
    family: tuple[str, ...]
    folders: tuple[str, ...]
    all_folders: bool
    where: tuple[str, ...]
    ids: tuple[str, ...]
    include_dirs: tuple[str, ...]
    defines: tuple[str, ...]
    report: str | None
    keep_spilling: bool
    runnable: bool
    dtype: str | None
    layout: str | None
    shapes: tuple[str, ...]
    top: int
    compute_units: int | None
    max_split_k: int
    allow_unserved: bool
    tuned: str | None

    @property
    def other_files(self) -> list[str]:
        return [file for file in (self.report, *self.shapes, self.tuned) if file]

    @property
    def single_ids(self) -> list[str]:
        """One `--id` may hold several, with commas between them, unless it is a type string."""
        return [id_ for text in self.ids for id_ in ([text] if "<" in text else text.split(","))]

    def read_shapes(self) -> "list[Shape]":
        """Where `--dtype` or `--layout` rules out a shape's own, it takes the selected ones."""
        from ck_gen.workload.shape_lists import overridden

        return overridden(ck_gen.read_shapes(self.shapes), self.dtype, self.layout)

    def conditions(self) -> list[str]:
        from ck_gen.catalog.filters import dtype_and_layout_conditions

        return [*dtype_and_layout_conditions(self.dtype, self.layout), *self.where]

    def errors_at_shapes(self) -> contextlib.AbstractContextManager[None]:
        return errors_at(Location(", ".join(self.shapes)))

    def with_table_from_sources(self) -> "Selection":
        """A table among the sources means the same as `--tuned`."""
        tables = [name for name in self.sources if is_table(name)]
        if not tables:
            return self
        if self.tuned or len(tables) > 1:
            raise UsageError("name one tuned table at a time")
        others = tuple(name for name in self.sources if name not in tables)
        return self._replace(sources=others, tuned=tables[0])

    def unfiltered(self) -> "Selection":
        """The same sources, with every instance that they have."""
        return self._replace(
            tuned=None, shapes=(), dtype=None, layout=None, family=(), where=(), ids=()
        )

    def load(self, *, keep_going: bool = False, keep_racing: bool = False) -> "Catalog":
        catalog, _ = self.load_with_table(keep_going=keep_going, keep_racing=keep_racing)
        return catalog

    def load_with_table(
        self, *, keep_going: bool = False, keep_racing: bool = False
    ) -> "tuple[Catalog, TunedTable | None]":
        """An instance with a race that can't be mended is kept only if it is named by its id."""
        # The small files come first, so that a fault in one shows at once.
        shapes = self.read_shapes()
        report = ck_gen.CompileReport.read(self.report) if self.report else None
        catalog = ck_gen.load(
            *self.sources,
            ck=self.ck,
            arch=self.arch or self._gpu_of_table(),
            folders=self.folders,
            all_folders=self.all_folders,
            include_dirs=self.include_dirs,
            defines=self.defines,
            keep_going=keep_going,
            compiler=self.compiler,
        ).depending_on(*self.other_files)
        for error in catalog.errors:
            log.info("%s", error.report())
        if report:
            catalog = report.drop_from(catalog, keep_spilling=self.keep_spilling)
        log.info("%s", catalog.accounts())

        table = ck_gen.load_tuned(self.tuned, catalog) if self.tuned else None
        if table:
            catalog = catalog.select(ids=table.ids)
        where = self.conditions()
        catalog = catalog.select(*where, family=self.family or None, ids=self.single_ids or None)
        if not (self.ids or table or keep_racing):
            catalog = _without_races(catalog)
        if self.runnable:
            catalog = catalog.runnable()
        if shapes:
            with self.errors_at_shapes():
                catalog = ck_gen.for_shapes(
                    catalog,
                    shapes,
                    self.top,
                    compute_units=self.compute_units,
                    max_split_k=self.max_split_k,
                    allow_unserved=self.allow_unserved,
                )
        return catalog, table

    def _gpu_of_table(self) -> str | None:
        if not self.tuned:
            return None
        from ck_gen.workload.tuned_file import only_gpu

        return only_gpu(self.tuned)


def unmendable(catalog: "Catalog") -> dict[str, str]:
    """By id, the instances whose race can't be mended in the catalog's tree."""
    from ck_gen.ck.tree import find_tree
    from ck_gen.emit.patches.races import race_of, why_unmendable

    if not (racing := [entry for entry in catalog if race_of(entry)]):
        return {}
    tree = find_tree(catalog.context.tree)
    return {entry.id: cause for entry in racing if (cause := why_unmendable(entry, tree))}


def _without_races(catalog: "Catalog") -> "Catalog":
    if not (causes := unmendable(catalog)):
        return catalog
    log.warning("instances left out for a race that can't be mended in this CK: %d", len(causes))
    return catalog.reject(lambda entry: causes.get(entry.id))


def load_each(selections: Sequence[Selection]) -> "tuple[list[Catalog], list[TunedTable] | None]":
    """For selections that differ in their GPU. An id needs to be known on only one of them."""
    from ck_gen.ck.gpus import find_gpu

    distinct = list({find_gpu(each.arch): each for each in selections}.values())
    if len(distinct) > 1 and distinct[0].ids:
        distinct = _with_own_ids(distinct)
    loaded = [each.load_with_table() for each in distinct]
    return [catalog for catalog, _ in loaded], [table for _, table in loaded if table] or None


def _with_own_ids(selections: list[Selection]) -> list[Selection]:
    catalogs = [each.unfiltered().load() for each in selections]
    ids = set()
    for text in selections[0].single_ids:
        errors = []
        for catalog in catalogs:
            try:
                ids |= {entry.id for entry in catalog.named(text)}
            except CkGenError as error:
                errors.append(error)
        if len(errors) == len(catalogs):
            raise errors[0]
    return [
        each._replace(ids=(), where=(*each.where, f"id={','.join(ids)}")) for each in selections
    ]
