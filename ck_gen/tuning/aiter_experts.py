"""Convert aiter's tuned table of MoE layers. A kernel's name says all that its source would."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.cards import instinct_with
from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.deriving import Derivation
from ck_gen.errors import CkGenError, Location
from ck_gen.families.shared.tiled import Tiled
from ck_gen.io.tables import CsvRow, read_rows
from ck_gen.loading.derived import derived_entries
from ck_gen.problems.moe.shape import MoeShape
from ck_gen.problems.shape import Shape
from ck_gen.shapes.aiter_columns import dtype_in
from ck_gen.shapes.rows import shape_in
from ck_gen.shapes.skipped import SkipError, Skipped
from ck_gen.tuning.table import row_key
from ck_gen.tuning.table_rows import Cells, cells_of, measurement_in

COLUMNS = (*MoeShape.columns, "kernelName1", "kernelName2")
KERNEL_NAME = re.compile(
    r"moe_ck2stages_gemm(?P<stage>[12])_(?P<threads>\d{1,4})"
    r"x(?P<tile>(?P<m>\d{1,4})x\d{1,4}x\d{1,4})_(?P<waves>[1-9])x\d"
    r"_\w+?_(?P<pipeline>v\d)_Nswizzle(?P<swizzle>[01])"
)
_ROWS_OF_AN_INSTRUCTION = 16


class _Stage(NamedTuple):
    kernel: Tiled
    shape: Shape
    measurement: Cells

    @property
    def key(self) -> object:
        return row_key(self.shape, self.kernel.signature()), self.measurement.get("cu_num")


def converted_experts(path: Path, catalog: Catalog) -> list[Cells]:
    """Two rows for each layer. `catalog` gives only the GPU and the CK tree."""
    gpu, skipped = catalog.gpu, Skipped()
    stages: dict[object, _Stage] = {}
    for row in read_rows(path, [COLUMNS]):
        try:
            own = {stage.key: stage for stage in _stages_in(row, gpu)}
        except SkipError as error:
            skipped.add(str(error), row.location)
            continue
        # Layers that differ in their activation alone share the row of stage 2.
        if not (new := {key: stage for key, stage in own.items() if key not in stages}):
            skipped.add("an earlier row has the same shape", row.location)
        stages |= new
    skipped.report("row")
    if not stages:
        raise CkGenError("no row could be converted", Location(str(path)))
    entries = derived_entries(catalog, {stage.kernel for stage in stages.values()})
    return [cells_of(catalog, entries[kernel], shape) | us for kernel, shape, us in stages.values()]


def _stages_in(row: CsvRow, gpu: Gpu) -> list[_Stage]:
    # One table mixes the times of several GPUs, and older ones tell them apart only by `cu_num`.
    measured_on = row.text("gfx") or instinct_with(row.number("cu_num", default=0))
    if measured_on not in ("", gpu.name):
        raise SkipError(f"it is for --arch {measured_on}")
    if not row.text("dtype"):
        raise CkGenError("this row needs a dtype", row.location)
    stages = []
    for shape in shape_in(row, dtype=dtype_in(row)).stages():
        number = 2 if "stage2" in shape.dtype else 1
        if not (named := KERNEL_NAME.match(row.text(f"kernelName{number}"))):
            raise SkipError("a stage of it runs on a kernel that isn't CK's")
        if int(named["stage"]) != number:
            raise CkGenError(f"kernelName{number} names a kernel of the other stage", row.location)
        kernel = _derived(shape.dtype, gpu, **named.groupdict())
        if refusal := kernel.requirements(gpu).why_not_in_pieces(shape):
            raise SkipError(f"its kernel can't run its shape: {refusal.message}")
        stages.append(_Stage(kernel, shape, measurement_in(row, f"us{number}")))
    return stages


@functools.lru_cache(maxsize=1024)
def _derived(dtype: str, gpu: Gpu, **named: str) -> Tiled:
    """`named` has the parts of a kernel's name."""
    keys = {
        "tile": named["tile"],
        "block_size": int(named["threads"]),
        "m_xdl_per_wave": max(int(named["m"]) // int(named["waves"]) // _ROWS_OF_AN_INSTRUCTION, 1),
        "pipeline": named["pipeline"],
        "n_swizzle": named["swizzle"] == "1",
    }
    try:
        return Derivation({"op": "moe", "dtype": dtype, "layout": "rcr", **keys}, gpu).instance()
    except CkGenError as error:
        raise SkipError(f"its kernel can't be derived for {gpu.name}: {error.message}") from None
