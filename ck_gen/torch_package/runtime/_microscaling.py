"""The scales of an MX GEMM: a power of two for each 32 elements of a row."""

from typing import Any

import torch

from ._library import UnservedError
from ._problems import Problem, sizes_of

_BLOCK = 32
_ROWS_TOGETHER, _SCALES_TOGETHER = 32, 8


def is_mx(scales: Any) -> bool:
    return bool(scales.dtype == torch.float8_e8m0fnu)


def preshuffle_scales(scales: Any) -> Any:
    """MX scales of rows x K/32, in the order in which the kernels read them."""
    if not is_mx(scales) or scales.dim() != 2 or scales.shape[1] % _SCALES_TOGETHER:
        raise ValueError("preshuffle_scales takes float8_e8m0fnu of rows x K/32, for K in 256s")
    rows, length = scales.shape
    padded = torch.nn.functional.pad(scales.view(torch.uint8), (0, 0, 0, -rows % _ROWS_TOGETHER))
    blocks = padded.reshape(-1, 2, 16, length // _SCALES_TOGETHER, 2, 4)
    return blocks.permute(0, 3, 5, 2, 4, 1).flatten(2).view(scales.dtype)


def add_mx_scales(problem: Problem, of_a: Any, of_b: Any) -> None:
    call = problem.call
    if call.k % (_BLOCK * _SCALES_TOGETHER):
        raise UnservedError(f"CK's MX kernels take K in multiples of 256, not {call.k}")
    for member, scales, rows in ((call.a_scales, of_a, call.m), (call.b_scales, of_b, call.n)):
        length = call.k // _BLOCK
        shuffled = -(-rows // _ROWS_TOGETHER), length // _SCALES_TOGETHER, 256
        if not is_mx(scales):
            raise UnservedError(f"both scales must be float8_e8m0fnu, not {scales.dtype}")
        if scales.shape == shuffled and scales.is_contiguous():
            problem.add(member)
        # Square scales that were transposed with their matrix differ only in their strides.
        elif scales.shape == (rows, length) and scales.stride(1) == 1:
            problem.add(member, preshuffle_scales)
        else:
            raise UnservedError(
                f"MX scales must be {rows}x{length} and row-major, as PyTorch's are, not "
                f"{sizes_of(scales)} with the strides {scales.stride()}"
            )
