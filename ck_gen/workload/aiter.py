"""Convert a tuned file of aiter. Each row names a kernel, and a kernel's sources bear its name."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import column
from ck_gen.catalog.entry import Entry
from ck_gen.ck.names import problem_types
from ck_gen.errors import CkGenError, Location
from ck_gen.io.tables import CsvRow, read_rows
from ck_gen.workload.ranking import Ranker
from ck_gen.workload.shape_lists import shape_in
from ck_gen.workload.skipped import SkipError, Skipped
from ck_gen.workload.tuned import question
from ck_gen.workload.tuned_cells import Cells, cells_of, fallbacks_for

_MOST_DOUBLINGS = 16


def converted(path: Path, catalog: Catalog) -> list[Cells]:
    """A row for each type that a kernel has, with the instance that suits the row's shape best."""
    kernels = _Kernels(catalog)
    rows: dict[object, Cells] = {}
    shapes, skipped = [], Skipped()
    for row in read_rows(path, [("M", "N", "K", "kernelName")]):
        # aiter stores the exponent of the split.
        parts = 2 ** min(row.number("splitK", default=0), _MOST_DOUBLINGS)
        shape = shape_in(row, with_strides=False).with_split_k(parts)
        try:
            entries = kernels.for_row(row).rank(shape, top=1).candidates
            if not entries:
                raise SkipError("no instance of its kernel can run its shape")
        except SkipError as error:
            skipped.add(str(error), row.location)
            continue
        shapes.append(shape)
        for entry in entries:
            key = question(shape, entry), row.text("cu_num")
            if key in rows:
                skipped.add("an earlier row has the same shape", row.location)
            rows.setdefault(key, cells_of(catalog.gpu, shape, entry) | _measurement(row))
    skipped.report("row")
    if not rows:
        raise CkGenError("no row names a kernel that the sources have", Location(str(path)))
    fallbacks = fallbacks_for(catalog, shapes)
    return [*rows.values(), *(cells_of(catalog.gpu, None, entry) for entry in fallbacks)]


def _measurement(row: CsvRow) -> Cells:
    return {name: row.text(name) for name in ("cu_num", "us") if row.text(name)}


class _Kernels:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._rankers: dict[tuple[str, str], Ranker] = {}
        for entry in catalog.keep(lambda entry: entry.typed):
            for name in _kernel_names(entry):
                self._ids[name].add(entry.id)

    def for_row(self, row: CsvRow) -> Ranker:
        if row.text("gfx") not in ("", self._catalog.gpu.name):
            raise SkipError(f"it is for {row.text('gfx')}")
        name, inputs = row.text("kernelName"), problem_types(row.text("q_dtype_w", "dtype"))
        if (name, inputs) not in self._rankers:
            own = self._catalog.select(ids=self._ids.get(name, ()))
            own = own.keep(lambda e: inputs in ("", problem_types(column(e.instance, "b_dtype"))))
            if not own:
                raise SkipError("the sources have no such kernel for its type")
            self._rankers[name, inputs] = Ranker(own)
        return self._rankers[name, inputs]


def _kernel_names(entry: Entry) -> Iterator[str]:
    """A source's name is that of its kernel, and may go on with types, as in `..._v3_abI8`."""
    for origin in entry.origins:
        words = Path(origin.location.file).stem.split("_")
        yield from ("_".join(words[:count]) for count in range(1, len(words) + 1))
