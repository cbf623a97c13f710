"""The quantities that CK derives from an instance's tile."""

import math
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import bytes_of
from ck_gen.families.shared.tiled import Tiled


class WaveGrid(NamedTuple):
    """How a block's waves share its tile."""

    along_m: int
    along_n: int
    n_xdl_per_wave: int
    """CK works this out itself, whatever the field of that name says."""


class ShuffleAxis(NamedTuple):
    """The rows or the columns of the output, as they pass through LDS."""

    dimension: str
    field: str
    per_wave: int
    per_shuffle: int
    """Of a wave's instructions, those whose results pass together."""
    length: int


def waves(kernel: Tiled, gpu: Gpu) -> WaveGrid:
    along_m = kernel.m_per_block // (kernel.m_xdl_per_wave * kernel.m_per_xdl)
    along_n = kernel.block_size // gpu.wave_size // max(along_m, 1)
    return WaveGrid(along_m, along_n, kernel.n_per_block // max(along_n * kernel.n_per_xdl, 1))


def shuffle_axes(kernel: Tiled, gpu: Gpu) -> tuple[ShuffleAxis, ShuffleAxis]:
    grid = waves(kernel, gpu)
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
        k0, rows, k1 = operand.tile
        gaps = (k0 - 1) * k1 * operand.lds_extra
        inputs += (k0 * rows * k1 + gaps) * bytes_of(operand.lds_dtype)
    shuffled = math.prod(axis.length for axis in shuffle_axes(kernel, gpu))
    return int(max(inputs, shuffled * bytes_of(kernel.shuffle_dtype))) * kernel.lds_buffers()
