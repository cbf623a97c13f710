"""The quantities that CK derives from the parameters of an XDL V3 instance."""

import math
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import bytes_of
from ck_gen.families.shared.xdl import XdlV3

_BYTES_IN_FLIGHT = 32 << 10
"""What pipeline v2 tries to keep loading on each compute unit."""


class WaveGrid(NamedTuple):
    """How a block's waves share its tile."""

    along_m: int
    along_n: int
    n_xdl_per_wave: int
    """CK works this out itself, whatever the field of that name says."""


def waves(kernel: XdlV3, gpu: Gpu) -> WaveGrid:
    along_m = kernel.m_per_block // (kernel.m_xdl_per_wave * kernel.m_per_xdl)
    along_n = kernel.block_size // gpu.wave_size // max(along_m, 1)
    return WaveGrid(along_m, along_n, kernel.n_per_block // max(along_n * kernel.n_per_xdl, 1))


def shuffle_tile(kernel: XdlV3, gpu: Gpu) -> tuple[int, int, int, int]:
    """The part of C that passes through LDS at a time."""
    grid = waves(kernel, gpu)
    rows = kernel.m_xdl_per_shuffle * grid.along_m * kernel.m_per_xdl
    columns = kernel.n_xdl_per_shuffle * grid.along_n * kernel.n_per_xdl
    return 1, rows, 1, columns


def lds_bytes(kernel: XdlV3, gpu: Gpu) -> int:
    """The LDS that a block takes. The inputs and the shuffle use the same bytes in turn."""
    inputs = 0.0
    for operand in kernel.operands():
        k0, rows, k1 = operand.tile
        gaps = (k0 - 1) * k1 if operand.lds_extra else 0
        inputs += (k0 * rows * k1 + gaps) * bytes_of(operand.lds_dtype)
    shuffle = math.prod(shuffle_tile(kernel, gpu)) * bytes_of(kernel.shuffle_dtype)
    buffers = 2 if kernel.pipeline == "v4" else 1
    return int(max(inputs, shuffle)) * buffers


def prefetched_steps(kernel: XdlV3, gpu: Gpu) -> int:
    """The steps along K that the pipeline loads before its loop, whether they exist or not."""
    if kernel.pipeline != "v2":
        return {"v1": 0, "v3": 2}.get(kernel.pipeline, 3)
    blocks_on_a_unit = max(gpu.simds * gpu.wave_size // kernel.block_size, 1)
    step_bytes = sum(
        math.prod(operand.tile) * math.ceil(bytes_of(operand.lds_dtype))
        for operand in kernel.operands()
    )
    steps = math.ceil(_BYTES_IN_FLIGHT // blocks_on_a_unit / max(step_bytes, 1))
    return min(max(steps, 2), 8)
