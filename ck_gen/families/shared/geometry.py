"""The quantities that CK derives from an instance's parameters."""

import math
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import BYTES
from ck_gen.families import Kernel
from ck_gen.families.shared.xdl import BatchedGemm, Triple, UniversalGemm


class Operand(NamedTuple):
    """A or B, as one block reads it into LDS."""

    name: str
    rows_field: str
    tile: Triple
    """K0, M or N, and K1."""
    cluster: Triple
    cluster_order: Triple
    access_order: Triple
    vector_dim: int
    vector: int
    lds_vector: int
    lds_extra: bool
    dtype: str
    lds_dtype: str

    @property
    def per_thread(self) -> tuple[int, ...]:
        return tuple(n // threads for n, threads in zip(self.tile, self.cluster, strict=True))


def operands(kernel: Kernel) -> list[Operand]:
    def operand(x: str, rows_field: str) -> Operand:
        k1, dtype = getattr(kernel, f"{x}k1"), getattr(kernel, f"{x}_dtype")
        if isinstance(kernel, UniversalGemm):
            lds_dtype = dtype
        else:
            kind = "lds" if isinstance(kernel, BatchedGemm) else "compute"
            lds_dtype = getattr(kernel, f"{x}_{kind}_dtype")
        tile = kernel.k_per_block // k1, getattr(kernel, rows_field), k1
        transfer = [getattr(kernel, f"{x}_{field}") for field in Operand._fields[3:-1]]
        return Operand._make([x, rows_field, tile, *transfer, lds_dtype])

    return [operand("a", "m_per_block"), operand("b", "n_per_block")]


class Waves(NamedTuple):
    m: int
    n: int
    n_xdl: int
    """CK works out the instructions per wave along N itself, whatever `n_xdl_per_wave` says."""


def waves(kernel: Kernel, gpu: Gpu) -> Waves:
    along_m = kernel.m_per_block // (kernel.m_xdl_per_wave * kernel.m_per_xdl)
    along_n = kernel.block_size // gpu.wave_size // max(along_m, 1)
    return Waves(along_m, along_n, kernel.n_per_block // max(along_n * kernel.n_per_xdl, 1))


def shuffle_tile(kernel: Kernel, gpu: Gpu) -> tuple[int, int, int, int]:
    """The part of C that passes through LDS at a time."""
    grid = waves(kernel, gpu)
    rows = kernel.m_xdl_per_shuffle * grid.m * kernel.m_per_xdl
    return 1, rows, 1, kernel.n_xdl_per_shuffle * grid.n * kernel.n_per_xdl


def lds_bytes(kernel: Kernel, gpu: Gpu) -> int:
    """The LDS that a block takes. A type that ck-gen doesn't know counts as one byte."""
    inputs = 0.0
    for operand in operands(kernel):
        k0, rows, k1 = operand.tile
        gaps = (k0 - 1) * k1 * operand.lds_extra
        inputs += (k0 * rows * k1 + gaps) * BYTES.get(operand.lds_dtype, 1)
    shuffle = math.prod(shuffle_tile(kernel, gpu)) * BYTES.get(kernel.shuffle_dtype, 1)
    buffers = 2 if kernel.pipeline == "v4" else 1
    return int(max(inputs, shuffle)) * buffers


def element_bytes(kernel: Kernel) -> tuple[float, ...]:
    """Of A, B and C."""
    return tuple(BYTES.get(dtype, 1) for dtype in (kernel.a_dtype, kernel.b_dtype, kernel.c_dtype))


def padded(kernel: Kernel) -> str:
    """The dimensions that may end in a partial tile, as in `MK`."""
    dimensions = kernel.padding.removesuffix("Padding")
    return dimensions if set(dimensions) <= set("MNK") else ""


def prefetch_stages(kernel: Kernel, gpu: Gpu) -> int:
    """The steps along K that the pipeline loads ahead."""
    if kernel.pipeline == "v2":  # as many as keep 32 KB in flight on a compute unit
        in_flight = (32 << 10) // max(4 * gpu.wave_size // kernel.block_size, 1)
        step = sum(
            math.prod(x.tile) * math.ceil(BYTES.get(x.lds_dtype, 1)) for x in operands(kernel)
        )
        return min(max(math.ceil(in_flight / max(step, 1)), 2), 8)
    if getattr(kernel, "direct_load", False):
        return {"v4": 2}.get(kernel.pipeline, 1)
    return {"v1": 1, "v3": 2}.get(kernel.pipeline, 3)
