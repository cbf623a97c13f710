"""Convert a tuned file of aiter. Each row names a kernel, and a kernel's sources bear its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.errors import CkGenError, Location
from ck_gen.io.tables import CsvRow, has_header, read_rows
from ck_gen.io.text import read_lines
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.gemm.shape import GemmShape
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature_text import normal_dtype
from ck_gen.shapes.skipped import SkipError, Skipped
from ck_gen.tuning import aiter_experts
from ck_gen.tuning.ranking import Ranker
from ck_gen.tuning.table import row_key
from ck_gen.tuning.table_rows import Cells, cells_of, fallbacks_for, measurement_in

_MOST_DOUBLINGS = 16
# What follows a kernel's name in that of a source, such as `_abI8_dF32_eB16`.
_TYPES_AT_THE_END = re.compile(r"(_(ab|[a-e])?(bf|fp|[bfi]|int)(4|8|16|32))+$", re.IGNORECASE)


def converted(path: Path, catalog: Catalog) -> list[Cells]:
    """A row for each type that a kernel has, with the instance that suits the row's shape best."""
    if has_header(read_lines(path), [aiter_experts.COLUMNS]):
        return aiter_experts.converted_experts(path, catalog)
    kernels = _Kernels(catalog)
    rows: dict[object, Cells] = {}
    shapes, skipped = [], Skipped()
    for row in read_rows(path, [("M", "N", "K", "kernelName")]):
        # aiter stores the exponent of the split.
        parts = 2 ** min(row.number("splitK", default=0), _MOST_DOUBLINGS)
        shape = attrs.evolve(GemmShape.from_row(row).packed(), split_k=parts)
        try:
            entries = kernels.best_for(row, shape)
        except SkipError as error:
            skipped.add(str(error), row.location)
            continue
        shapes.append(shape)
        for entry in entries:
            key = row_key(shape, entry.signature), row.text("cu_num")
            if key in rows:
                skipped.add("an earlier row has the same shape", row.location)
            rows.setdefault(key, cells_of(catalog, entry, shape, parts) | measurement_in(row))
    skipped.report("row")
    if not rows:
        raise CkGenError("no row could be converted", Location(str(path)))
    return [*rows.values(), *(cells_of(catalog, entry) for entry in fallbacks_for(catalog, shapes))]


class _Kernels:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._rankers: dict[tuple[str, str], Ranker] = {}
        for entry in catalog.keep(lambda entry: entry.signature):
            for origin in entry.origins:
                stem = Path(origin.location.file).stem
                for name in (stem, _TYPES_AT_THE_END.sub("", stem)):
                    self._ids[name].add(entry.id)

    def best_for(self, row: CsvRow, shape: Shape) -> Sequence[Entry]:
        ranker = self._ranker(row)
        ranked = ranker.rank(shape, top=1)
        if ranked.candidates:
            return ranked.candidates
        causes = Counter(each.message for each in ranker.refusals(shape).values())
        cause = max(causes, key=causes.__getitem__, default=ranked.why_none)
        raise SkipError(f"its kernel can't run its shape: {cause}")

    def _ranker(self, row: CsvRow) -> Ranker:
        if row.text("gfx") not in ("", self._catalog.gpu.name):
            raise SkipError(f"it is for {row.text('gfx')}")
        name = row.text("kernelName")
        weights = without_fp8_kind(normal_dtype(row.text("q_dtype_w", "dtype")))
        if (name, weights) not in self._rankers:
            own = self._catalog.select(ids=self._ids.get(name, ()))
            own = own.keep(
                lambda e: (
                    e.signature and weights in ("", without_fp8_kind(e.signature.b.dtype.name))
                )
            )
            if not own and "cktile" in f"{name} {row.text('libtype')}":
                raise SkipError("its kernel is of CK-Tile, which ck-gen doesn't read")
            if not own:
                raise SkipError("the sources have no such kernel for its type")
            self._rankers[name, weights] = Ranker(own)
        return self._rankers[name, weights]
