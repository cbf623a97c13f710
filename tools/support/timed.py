"""The public times of CK's kernels, each with what the cost model needs to estimate it."""

import csv
import functools
import re
from pathlib import Path
from typing import NamedTuple

import attrs

import ck_gen
from ck_gen.ck.cards import instinct_with
from ck_gen.ck.gpus import find_gpu
from ck_gen.io.tables import read_rows
from ck_gen.problems.cost import Cost, Tile
from ck_gen.problems.kinds import kind_of
from ck_gen.problems.shape import Shape
from ck_gen.shapes.rows import shape_in
from ck_gen.tuning.aiter_experts import KERNEL_NAME
from tools.rank_convolutions import is_held_out
from tools.rank_experts import tile_and_pipeline
from tools.rank_gradients import FOLDERS
from tools.support.halves import in_other_half

_FP8 = {"a_bytes": 1, "b_bytes": 1, "compute_dtype": "f8_ocp"}
# By the start of a kernel's name in aiter's tables, its family and its tile's other fields.
_GEMMS = {
    "a8w8_rowwise": ("gemm_multi_d", _FP8),
    "a8w8_bpreshuffle": ("gemm_preshuffled", _FP8 | {"is_preshuffled": True}),
    "a8w8_blockscale": ("gemm_block_scale", _FP8 | {"scales": "block"}),
    "a8w8_blockscale_bpreshuffle": (
        "gemm_block_scale_preshuffled",
        _FP8 | {"scales": "block", "is_preshuffled": True},
    ),
    "a8w8_batched_rowwise": ("batched_gemm", _FP8),
    "bf16_batched": ("batched_gemm", {"a_bytes": 2, "b_bytes": 2, "compute_dtype": "bf16"}),
    "a4w4_blockscale": (
        "gemm_mx",
        {"a_bytes": 0.5, "b_bytes": 0.5, "compute_dtype": "f4", "scales": "mx"},
    ),
}
_GEMM_NAME = re.compile(rf"({'|'.join(_GEMMS)})_(?:1x128x128_)?(\d+)x(\d+)x(\d+)x(\d+)_.*_v\d")
# The hash would hold out both layers of the only table in bf16.
_FITTED_BATCH = (1280, 8192, 16)


class Timed(NamedTuple):
    family: str
    layer: tuple[int, ...]
    is_held_out: bool
    """Whether the constants were fitted without its layer."""
    cost: Cost
    shape: Shape
    parts: int
    us: float


@functools.cache
def _cost(op, tile, units):
    gpu = attrs.evolve(find_gpu(instinct_with(units)), compute_units=units)
    return kind_of(op).cost(tile, gpu)


def _rows_of_aiter(configs):
    for path in sorted(Path(configs).rglob("*tuned*.csv")):
        with path.open() as file:
            yield from csv.DictReader(file)


def timed_gemms(configs):
    """`configs` is aiter's folder of that name. Only its block-scale kernel obeys `splitK`."""
    for row in _rows_of_aiter(configs):
        if not (named := _GEMM_NAME.fullmatch(row.get("kernelName") or "")):
            continue
        (family, form), (threads, m, n, k) = _GEMMS[named[1]], map(int, named.groups()[1:])
        parts = 2 ** int(row["splitK"])
        if float(row["us"]) <= 0 or (parts > 1 and family != "gemm_block_scale"):
            continue
        tile = Tile(threads, m, n, 2 * k if family == "gemm_mx" else k, c_bytes=2, **form)
        shape = ck_gen.GemmShape(*(int(row.get(size, 1)) for size in "MNKB"))
        is_other = in_other_half(shape.n, shape.k) and shape.layer != _FITTED_BATCH
        cost = _cost("gemm", tile, int(row["cu_num"]))
        yield Timed(family, (shape.n, shape.k), is_other, cost, shape, parts, float(row["us"]))


def timed_experts(configs):
    """Each stage that ran on CK, in 8 or 16 bits."""
    for path in sorted(Path(configs).rglob("*tuned_fmoe*.csv")):
        if "untuned" in path.name:
            continue
        for row in read_rows(path, [("kernelName1", "kernelName2", "us1", "us2", "cu_num")]):
            is_split = row.text("ksplit") not in ("", "0", "1")
            if is_split or re.search("float4|int4", row.text("q_dtype_w")):
                continue
            shape = shape_in(row)
            family = "moe_gemm_block_scale" if "128" in row.text("q_type") else "moe_gemm"
            for stage in "12":
                name, us = row.text(f"kernelName{stage}"), float(row.text(f"us{stage}") or 0)
                if KERNEL_NAME.match(name) and us > 0:
                    tile, _ = tile_and_pipeline(name, row.text("q_type"))
                    cost, layer = _cost("moe", tile, row.number("cu_num")), shape.layer[:2]
                    yield Timed(family, layer, in_other_half(*layer), cost, shape, 1, us)


def timed_convolutions(file):
    """Those with channels last, whose winner the pinned tree still has. An MI300X ran them."""
    library = ck_gen.load(folders=["grouped_conv2d_fwd", *FOLDERS])

    @functools.cache
    def winner(text, dtype):
        try:
            entries = library.named(text)
        except ck_gen.CkGenError:
            return None
        wanted = dtype, "NHWGC/GKYXC/NHWGK"
        return next((e for e in entries if (e.signature.dtype, e.signature.layout) == wanted), None)

    for row in read_rows(Path(file), [("op", "layout", "winner", "us")]):
        if row.text("layout") == "NHWGC" and (entry := winner(*map(row.text, ("winner", "dtype")))):
            shape, parts = shape_in(row), row.number("winner_split_k", default=1)
            cost, us = _cost(shape.op, entry.typed.tuning().tile, 304), float(row.text("us"))
            layer = shape.c, shape.k, shape.groups
            yield Timed(entry.family, layer, is_held_out(shape), cost, shape, parts, us)
