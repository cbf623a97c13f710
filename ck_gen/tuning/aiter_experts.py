"""Convert aiter's tuned table of MoE layers. A kernel's name says all that its source would."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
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
from ck_gen.tuning.table_rows import Cells, cells_of

COLUMNS = (*MoeShape.columns, "kernelName1", "kernelName2")
KERNEL_NAME = re.compile(
    r"moe_ck2stages_gemm[12]_(?P<threads>\d{1,4})x(?P<tile>(?P<m>\d{1,4})x\d{1,4}x\d{1,4})"
    r"_(?P<waves>[1-9])x\d_\w+?_(?P<pipeline>v\d)_Nswizzle(?P<swizzle>[01])"
)
_ROWS_OF_AN_INSTRUCTION = 16


class _Stage(NamedTuple):
    kernel: Tiled
    shape: Shape
    measurement: Cells


def converted_experts(path: Path, catalog: Catalog) -> list[Cells]:
    """Two rows for each layer. `catalog` gives only the GPU and the CK tree."""
    gpu, skipped = catalog.gpu, Skipped()
    stages: dict[object, _Stage] = {}
    for row in read_rows(path, [COLUMNS]):
        try:
            for stage in _stages_in(row, gpu):
                key = row_key(stage.shape, stage.kernel.signature()), row.text("cu_num")
                stages.setdefault(key, stage)
        except SkipError as error:
            skipped.add(str(error), row.location)
    skipped.report("row")
    if not stages:
        raise CkGenError("no row could be converted", Location(str(path)))
    entries = derived_entries(catalog, {stage.kernel for stage in stages.values()})
    return [cells_of(catalog, entries[kernel], shape) | us for kernel, shape, us in stages.values()]


def _stages_in(row: CsvRow, gpu: Gpu) -> list[_Stage]:
    if row.text("gfx") not in ("", gpu.name):
        raise SkipError(f"it is for {row.text('gfx')}")
    stages = []
    for number, shape in enumerate(shape_in(row, dtype=dtype_in(row)).stages(), start=1):
        kernel = _kernel_named(row.text(f"kernelName{number}"), shape.dtype, gpu)
        if refusal := kernel.requirements(gpu).why_not_in_pieces(shape):
            raise SkipError(f"its kernel can't run its shape: {refusal.message}")
        cells = {"cu_num": row.text("cu_num"), "us": row.text(f"us{number}")}
        stages.append(_Stage(kernel, shape, {name: text for name, text in cells.items() if text}))
    return stages


@functools.lru_cache(maxsize=1024)
def _kernel_named(name: str, dtype: str, gpu: Gpu) -> Tiled:
    if not (named := KERNEL_NAME.match(name)):
        raise SkipError("a stage of it runs on a kernel that isn't CK's")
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
