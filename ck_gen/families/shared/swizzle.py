"""The rule on how CK's V3 kernels lay out a tile in LDS when they don't pad it.

They XOR each column with its row to spread the banks. CK never checks that this stays within the
row, which for an unusual tile it doesn't, and the kernel then compiles and is wrong.
"""

from collections.abc import Iterator

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.rules import could_be, rule
from ck_gen.families.shared.tiled import BlockTransfer, Tiled, is_k_contiguous
from ck_gen.problems.dtypes import data_type

_BYTES_OF_ALL_BANKS = 128


@rule("swizzle")
def swizzle_stays_in_tile(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    if kernel.pipeline == "v4":  # it has the padded layout
        return
    for operand in kernel.operands_in_lds():
        is_even = all(a % b == 0 for a, b in zip(operand.tile, operand.cluster, strict=True))
        if operand.lds_extra or not is_even:  # another rule reports an uneven cluster
            continue
        if is_k_contiguous(operand.name, getattr(kernel, f"{operand.name}_layout")):
            holds = _holds_along_k(operand, is_layered=kernel.layers_lds_rows)
        else:
            holds = _holds_across_k(operand, kernel.m_per_xdl, kernel.lanes_in_swizzle(gpu))
        if not holds:
            k0, rows, k1 = operand.tile
            yield (
                f"CK's swizzle in LDS would mix up the {k0} x {rows} x {k1} tile of "
                f"{operand.name.upper()}{could_be(f'{operand.name}_lds_extra', ['true'])}"
            )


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
