"""`torch._grouped_mm` as calls of the launcher."""

from collections.abc import Iterator
from typing import Any

import torch

from ._gemms import Matrix, add_matrix, attempts_for
from ._library import GroupedGemmCall
from ._problems import Problem, require, sizes_of


def _ragged(input: Any, mat2: Any) -> str:
    return "m" if mat2.dim() == 3 else "n" if input.dim() == 3 else "k"


def grouped_output(input: Any, mat2: Any, offs: Any, out_dtype: Any = None, *_: Any) -> Any:
    require(
        (input.dim(), mat2.dim()) in ((2, 3), (3, 2), (2, 2)) and input.shape[-1] == mat2.shape[-2],
        lambda: f"{sizes_of(input)} and {sizes_of(mat2)} can't be multiplied in groups",
    )
    require(offs.dim() == 1 and offs.dtype == torch.int32, lambda: "offs must be a vector of int32")
    for each in (input, mat2):
        require(
            each.dim() == 2 or each.shape[0] == offs.shape[0],
            lambda: f"offs has {sizes_of(offs)} groups, which a matrix of three axes must have too",
        )
    groups = offs.shape if _ragged(input, mat2) == "k" else ()
    return input.new_empty((*groups, input.shape[-2], mat2.shape[-1]), dtype=out_dtype)


def grouped_problems(
    output: Any, input: Any, mat2: Any, offs: Any, _out_dtype: Any = None, falls_back: bool = False
) -> Iterator[Problem]:
    """Rather than transpose a gradient's operands, PyTorch runs it."""
    attempts = attempts_for(input, mat2, may_transpose_b=True)
    for of_a, of_b, copies in attempts[:2] if falls_back else attempts:
        call = GroupedGemmCall(m=input.shape[-2], n=mat2.shape[-1], k=input.shape[-1])
        call.groups, call.ragged = len(offs), _ragged(input, mat2).encode()
        call.c.ld, call.c.batch_stride = call.n, call.m * call.n
        problem = Problem(call, f"{of_a}{of_b}r", None)
        add_matrix(problem, call.a, Matrix(input), of_a, copies=copies)
        add_matrix(problem, call.b, Matrix(mat2), of_b, copies=copies)
        problem.add(call.offsets, None if offs.is_contiguous() else torch.Tensor.contiguous)
        problem.set_dtype((input, mat2, output))
        yield problem


def of_pytorch(input: Any, mat2: Any, offs: Any, out_dtype: Any) -> Any:
    return torch._grouped_mm(input, mat2, offs, out_dtype=out_dtype)
