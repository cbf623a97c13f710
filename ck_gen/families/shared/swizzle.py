"""How CK's V3 kernels lay out a tile in LDS when they don't pad it.

They XOR each column with its row to spread the banks. CK never checks that this stays within the
row, which for an unusual tile it doesn't, and the kernel then compiles and is wrong.
"""

from collections.abc import Iterable, Iterator

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.rules import could_be, rule
from ck_gen.families.shared.tiled import BlockTransfer, Tiled, is_k_contiguous
from ck_gen.problems.dtypes import data_type

_BYTES_OF_ALL_BANKS = 128


@rule("swizzle")
def swizzle_stays_in_tile(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    for operand in _swizzled(kernel):
        is_even = all(a % b == 0 for a, b in zip(operand.tile, operand.cluster, strict=True))
        if not is_even:  # another rule reports an uneven cluster
            continue
        if _runs_along_k(kernel, operand):
            holds = _holds_along_k(operand, is_layered=kernel.layers_lds_rows)
        else:
            holds = _holds_across_k(operand, kernel.m_per_xdl, kernel.lanes_in_swizzle(gpu))
        if not holds:
            k0, rows, k1 = operand.tile
            yield (
                f"CK's swizzle in LDS would mix up the {k0} x {rows} x {k1} tile of "
                f"{operand.name.upper()}{could_be(f'{operand.name}_lds_extra', ['true'])}"
            )


def options_for_swizzle(kernel: Tiled) -> tuple[str, ...]:
    across_k = (each for each in _swizzled(kernel) if not _runs_along_k(kernel, each))
    is_at_risk = any(may_be_miscompiled(each.per_thread) for each in across_k)
    return ("-amdgpu-sdwa-peephole=0",) if is_at_risk else ()


def may_be_miscompiled(per_thread: Iterable[int]) -> bool:
    """The swizzle of a tile that is contiguous along M or N divides by these lengths.

    Unless they are powers of two, that takes SDWA instructions on single bytes. Of those, clang 19
    takes `a - b` and `b - a` for the same value. See LLVM's pull request 106920.
    """
    return any(length.bit_count() > 1 for length in per_thread)


def _swizzled(kernel: Tiled) -> list[BlockTransfer]:
    if kernel.pipeline == "v4" and kernel.pads_lds_in_v4:
        return []
    return [operand for operand in kernel.operands_in_lds() if not operand.lds_extra]


def _runs_along_k(kernel: Tiled, operand: BlockTransfer) -> bool:
    return is_k_contiguous(operand.name, getattr(kernel, f"{operand.name}_layout"))


def _xor_is_closed(rows: int, columns: int) -> bool:
    """Whether `column ^ (row % columns)` is always a column."""
    largest_power_of_two = columns & -columns
    return min(rows, columns) <= largest_power_of_two


def _holds_along_k(operand: BlockTransfer, *, is_layered: bool) -> bool:
    """Short rows lie side by side, in layers."""
    k0, rows, k1 = operand.tile
    row_bytes = k0 * k1 * data_type(operand.lds_dtype).addressed_bytes
    layers = max(_BYTES_OF_ALL_BANKS // row_bytes, 1) if is_layered else 1
    return rows % layers == 0 and _xor_is_closed(rows // layers, k0 * layers)


def _holds_across_k(operand: BlockTransfer, per_xdl: int, lanes: int) -> bool:
    """The layout follows the threads that write the tile, and the lanes that read it."""
    k0, rows, k1 = operand.tile
    writers_along_k, writers_along_rows, _ = operand.cluster
    readers_along_k = max(lanes // per_xdl, 1)
    run_bytes = k1 * data_type(operand.lds_dtype).addressed_bytes
    fold = max(_BYTES_OF_ALL_BANKS // (run_bytes * writers_along_rows), 1)
    pair = min(max(_BYTES_OF_ALL_BANKS // (run_bytes * per_xdl), 1), writers_along_rows)
    if k0 < readers_along_k:
        return False
    folded_reads = max(fold * (k0 // writers_along_k) // (k0 // readers_along_k), 1)
    permuted = readers_along_k // folded_reads
    if not permuted or writers_along_k % (fold * permuted) or writers_along_rows % pair:
        return False
    return _xor_is_closed(
        permuted * (rows // writers_along_rows), fold * writers_along_rows // pair
    )
