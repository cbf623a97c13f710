"""Estimate a thread's registers. The constants are fitted to what clang 19 reports."""

import math

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.setting import REGISTER_BYTES
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.dtypes import data_type

_FOR_EACH_SUM = 2  # the second is for its way through the epilogue
_TO_ADDRESS_A_LOAD = 4
_FOR_EACH_SUM_AND_FURTHER_D = 0.55  # the first D takes the registers that the main loop has freed
# CK compiles pipeline v3 for two waves on a SIMD, which leaves each the 256 that RDNA has.
_MOST_ON_XDL = 240
_MOST_ON_WMMA = 192  # its instructions take larger parts of A and B


def may_spill(kernel: Tiled, gpu: Gpu) -> bool:
    sums = kernel.m_per_block * kernel.n_per_block / kernel.block_size
    further_ds = len(kernel.ds()[1:])
    registers = sums * (_FOR_EACH_SUM + further_ds * _FOR_EACH_SUM_AND_FURTHER_D)
    for operand in kernel.operands():
        loads = math.prod(operand.per_thread) / operand.vector
        for_values = math.ceil(operand.vector * data_type(operand.dtype).bytes / REGISTER_BYTES)
        registers += loads * (for_values + _TO_ADDRESS_A_LOAD)
    return registers > (_MOST_ON_WMMA if gpu.has_wmma else _MOST_ON_XDL)
