"""Estimate a thread's registers. The constants are fitted to what clang 19 reports."""

import math

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.setting import REGISTER_BYTES
from ck_gen.families.shared.tiled import BlockTransfer, Tiled
from ck_gen.problems.dtypes import data_type

_FOR_EACH_SUM = 2  # the second is for its way through the epilogue
_FOR_EACH_SUM_AND_FURTHER_D = 0.55  # the first D takes the registers that the main loop has freed
_TO_ADDRESS_A_LOAD = 4
# CK compiles pipeline v3 for two waves on a SIMD, which leaves each the 256 that RDNA has.
_MOST_ON_XDL = 240
_MOST_WITH_DIRECT_LOADS = 512
_MOST_ON_WMMA = 192
_MOST_VALUES_ON_WMMA = 174


def may_spill(kernel: Tiled, gpu: Gpu) -> bool:
    if kernel.spills_unscaled_sums():
        return True
    tile = kernel.tuning().tile
    sums = tile.m * tile.n / kernel.block_size
    if kernel.habits(gpu).loads_into_lds:
        return sums + 2 * _read_from_lds(kernel, gpu) > _MOST_WITH_DIRECT_LOADS
    loads = sum(map(_loads, kernel.operands()))
    loaded = sum(_loads(operand) * _registers_of_a_load(operand) for operand in kernel.operands())
    for_each_sum = _FOR_EACH_SUM + len(kernel.ds()[1:]) * _FOR_EACH_SUM_AND_FURTHER_D
    registers = sums * for_each_sum + loaded + loads * _TO_ADDRESS_A_LOAD
    if not gpu.has_wmma:
        return registers > _MOST_ON_XDL
    values = sums + loaded + _read_from_lds_on_wmma(kernel, gpu)
    return registers > _MOST_ON_WMMA or values > _MOST_VALUES_ON_WMMA


def _loads(operand: BlockTransfer) -> float:
    return math.prod(operand.per_thread) / operand.vector


def _registers_of_a_load(operand: BlockTransfer) -> int:
    return math.ceil(operand.vector * data_type(operand.dtype).bytes / REGISTER_BYTES)


def _read_from_lds(kernel: Tiled, gpu: Gpu) -> float:
    """The registers for one step of A and B."""
    rows = kernel.m_xdl_per_wave * kernel.m_per_xdl + kernel.n_xdl_per_wave * kernel.n_per_xdl
    step_bytes = rows * kernel.k_per_block * data_type(kernel.a_dtype).bytes
    return step_bytes / gpu.wave_size / REGISTER_BYTES


def _read_from_lds_on_wmma(kernel: Tiled, gpu: Gpu) -> float:
    """A lane needs two or four times as much of A and B as for an XDL instruction."""
    rows = kernel.m_xdl_per_wave + kernel.n_xdl_per_wave
    values = rows * kernel.k_per_block / gpu.wmma_k_parts
    held = values if kernel.pipeline == "v3" else values / 2  # only v3 reads a whole step ahead
    # The compiler packs 16-bit values in pairs, but gives each byte a register of its own.
    return held / 2 if data_type(kernel.a_dtype).bits == 16 else held
