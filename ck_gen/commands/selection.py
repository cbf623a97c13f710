"""The options that choose instances, and the catalog that they come to.

This imports its work on first use, so that a `generate` with nothing to do ends quickly.
"""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import ck_gen
from ck_gen.commands.filters import Filters
from ck_gen.commands.input_files import InputFiles
from ck_gen.errors import CkGenError, Location, UsageError, errors_at
from ck_gen.io.paths import is_table
from ck_gen.loading.sources import Sources

if TYPE_CHECKING:
    from ck_gen import Budget, Catalog, TunedTable
    from ck_gen.problems.shape import Shape

log = logging.getLogger(__name__)


class RankingOptions(NamedTuple):
    top: int
    compute_units: int | None
    max_split_k: int | None
    allow_unserved: bool


class Selected(NamedTuple):
    catalog: "Catalog"
    shapes: "list[Shape]"
    table: "TunedTable | None"
    budget: "Budget | None" = None


class Selection(NamedTuple):
    sources: Sources
    files: InputFiles
    filters: Filters
    ranking: RankingOptions

    def with_sources(self, **changes: Any) -> "Selection":
        return self._replace(sources=self.sources._replace(**changes))

    def with_table_from_sources(self) -> "Selection":
        """A table among the sources means the same as `--tuned`."""
        tables = [name for name in self.sources.paths if is_table(name)]
        if not tables:
            return self
        if self.files.tuned or len(tables) > 1:
            raise UsageError("name one tuned table at a time")
        others = tuple(name for name in self.sources.paths if name not in tables)
        files = InputFiles(self.files.shape_files, tables[0], self.files.report_file)
        return self.with_sources(paths=others)._replace(files=files)

    def read_sources(
        self, shapes: "Sequence[Shape]" = (), *, keep_going: bool = False
    ) -> "Catalog":
        """Every instance of the sources, and of the folders that the table or the shapes need."""
        if table := self.files.table:
            from ck_gen.tuning.table_sources import with_instances_of

            sources = self.sources._replace(arch=self.sources.arch or table.only_gpu)
            catalog = with_instances_of(table, sources, keep_going=keep_going)
        else:
            from ck_gen.loading.derived import with_derived

            # Only here is it known which families and layouts the user wants derived.
            shapes, filters = self.filters.completed(shapes), self.filters
            catalog = self.sources.load(keep_going=keep_going, shapes=shapes, derive="never")
            catalog = with_derived(catalog, shapes, self.sources, filters.derive, filters.family)
        for error in catalog.errors:
            log.info("%s", error.report())
        return catalog.depending_on(*self.files.paths)

    def load_unranked(self, *, keep_going: bool = False, keep_racing: bool = False) -> Selected:
        """What the table, the filters and the budget leave, for the shapes to choose from."""
        if self.files.tuned and self.filters.max_instances:
            raise UsageError("a tuned table has made its choices, so it takes no --max-instances")
        # The small files come first, so that a fault in one shows at once.
        shapes, report = self.filters.overriding(self.files.shapes), self.files.report
        catalog = self.read_sources(shapes, keep_going=keep_going)
        if report:
            catalog = report.drop_from(catalog, keep_spilling=self.filters.keep_spilling)
        log.info("%s", catalog.accounts())

        table = None
        if self.files.table:
            from ck_gen.tuning.table_file import tuned_table

            table = tuned_table(self.files.table, catalog)
            catalog = table.catalog
        if shapes:
            self._require_rankable(catalog)
        catalog = self.filters.apply(catalog, keep_racing=keep_racing or bool(table))
        if not (shapes and self.filters.max_instances):
            return Selected(catalog, shapes, table)
        with errors_at(Location(", ".join(self.files.shape_files))):
            budget = ck_gen.within_budget(
                catalog,
                shapes,
                self.filters.max_instances,
                compute_units=self.ranking.compute_units,
                max_split_k=self.ranking.max_split_k,
            )
        log.info("%s", budget)
        return Selected(budget.catalog, shapes, table, budget)

    def load_with_table(self, **options: bool) -> "tuple[Catalog, TunedTable | None]":
        catalog, shapes, table, _ = self.load_unranked(**options)
        if shapes:
            with errors_at(Location(", ".join(self.files.shape_files))):
                catalog = ck_gen.for_shapes(catalog, shapes, **self.ranking._asdict())
        return catalog, table

    def load(self, **options: bool) -> "Catalog":
        catalog, _ = self.load_with_table(**options)
        return catalog

    def _require_rankable(self, catalog: "Catalog") -> None:
        """Shapes choose only among instances with a signature, so any other would vanish."""
        entries = [entry for text in self.filters.single_ids for entry in catalog.named(text)]
        left_out = [f"{entry.id} ({entry.kind})" for entry in entries if not entry.signature]
        for folder in sorted({name.rstrip("/") for name in self.sources.folders}):
            own = [each for each in catalog if any(at.folder == folder for at in each.origins)]
            if own and not any(entry.signature for entry in own):
                left_out.append(f"the folder {folder}")
        if not left_out:
            return
        message = f"--shapes would leave out {', '.join(left_out)}, which ck-gen can't rank yet"
        if not self.ranking.allow_unserved:
            raise CkGenError(f"{message}; drop --shapes to keep them, or pass --allow-unserved")
        log.warning("%s", message)


def load_each(selections: Sequence[Selection]) -> "tuple[list[Catalog], list[TunedTable] | None]":
    loaded = [each.load_with_table() for each in for_distinct_gpus(selections)]
    return [catalog for catalog, _ in loaded], [table for _, table in loaded if table] or None


def for_distinct_gpus(selections: Sequence[Selection]) -> list[Selection]:
    """For selections that differ only in their GPU. An id needs to be known on only one of them."""
    from ck_gen.ck.gpus import find_gpu

    distinct = list({find_gpu(each.sources.arch): each for each in selections}.values())
    filters = distinct[0].filters
    if len(distinct) == 1 or not filters.ids:
        return distinct
    catalogs = [each.read_sources(each.files.shapes) for each in distinct]
    ids = {id_ for text in filters.single_ids for id_ in _ids_named(text, catalogs)}
    return [each._replace(filters=filters.with_ids_as_condition(ids)) for each in distinct]


def _ids_named(text: str, catalogs: "Sequence[Catalog]") -> set[str]:
    ids, errors = set(), []
    for catalog in catalogs:
        try:
            ids |= {entry.id for entry in catalog.named(text)}
        except CkGenError as error:
            errors.append(error)
    if not ids:
        raise errors[0]
    return ids
