"""The quantities that CK derives from an instance's tile."""

import math
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.dtypes import data_type


class ShuffleAxis(NamedTuple):
    """The rows or the columns of the output, as they pass through LDS."""

    dimension: str
    field: str
    per_wave: int
    per_shuffle: int
    """Of a wave's instructions, those whose results pass together."""
    length: int


def shuffle_axes(kernel: Tiled, gpu: Gpu) -> tuple[ShuffleAxis, ShuffleAxis]:
    grid = kernel.waves(gpu)
    m = "M", kernel.m_xdl_per_wave, grid.along_m * kernel.m_per_xdl
    n = "N", grid.n_xdl_per_wave, grid.along_n * kernel.n_per_xdl
    rows, columns = (n, m) if kernel.has_transposed_output() else (m, n)

    def axis(of: tuple[str, int, int], field: str, per_shuffle: int) -> ShuffleAxis:
        dimension, per_wave, of_all_waves = of
        return ShuffleAxis(dimension, field, per_wave, per_shuffle, per_shuffle * of_all_waves)

    return (
        axis(rows, "m_xdl_per_shuffle", kernel.m_xdl_per_shuffle),
        axis(columns, "n_xdl_per_shuffle", kernel.shuffled_along_n(grid.n_xdl_per_wave)),
    )


def lds_bytes(kernel: Tiled, gpu: Gpu) -> int:
    """The LDS that a block takes. The inputs and the shuffle use the same bytes in turn."""
    inputs = 0.0
    for operand in kernel.operands_in_lds():
        elements = math.prod(operand.tile) + kernel.lds_padding(operand)
        inputs += elements * data_type(operand.lds_dtype).bytes
    shuffled = math.prod(axis.length for axis in shuffle_axes(kernel, gpu))
    return int(max(inputs, shuffled * data_type(kernel.shuffle_dtype).bytes)) * kernel.lds_buffers()
