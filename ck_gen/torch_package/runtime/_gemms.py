"""PyTorch's matrix products as calls of the launcher.

Each op has a function for its empty output, which checks the arguments, and one that yields the
problems that would compute it: first with the tensors as they lie, and then with copies.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ._library import GemmCall, UnservedError
from ._microscaling import add_mx_scales, is_mx
from ._problems import Arrange, Problem, as_integers, bias_word, require, sizes_of, type_name

_SCALE_BLOCK = 128


class Matrix(NamedTuple):
    argument: Any
    view: Arrange = lambda tensor: tensor
    """What makes the matrix, or the batch of them, out of that argument."""


class _Fused(NamedTuple):
    bias: Any = None
    epilogue: str = ""
    ds: Sequence[Any] | None = None
    state: Sequence[float] | None = None
    scales: tuple[Any, ...] = ()
    is_preshuffled: bool = False


def linear_output(input: Any, weight: Any, *_: Any) -> Any:
    require(
        input.dim() > 0 and weight.dim() == 2 and input.shape[-1] == weight.shape[1],
        lambda: f"linear can't apply a weight of {sizes_of(weight)} to {sizes_of(input)}",
    )
    return input.new_empty((*input.shape[:-1], weight.shape[0]))


def linear_problems(
    output: Any, input: Any, weight: Any, bias: Any = None, _falls_back: bool = False, *fused: Any
) -> Iterator[Problem]:
    rows = math.prod(input.shape[:-1])
    a = Matrix(input, lambda tensor: tensor.reshape(rows, tensor.shape[-1]))
    return _problems(a, Matrix(weight, torch.t), output, _Fused(bias, *fused))


def product_output(axes: int, input: Any, mat2: Any, out_dtype: Any = None, *_: Any) -> Any:
    """For `mm` with 2 axes, and `bmm` with 3."""
    require(
        input.dim() == mat2.dim() == axes
        and input.shape[-1] == mat2.shape[-2]
        and input.shape[:-2] == mat2.shape[:-2],
        lambda: f"{sizes_of(input)} and {sizes_of(mat2)} can't be multiplied as {axes}D tensors",
    )
    return input.new_empty((*input.shape[:-1], mat2.shape[-1]), dtype=out_dtype)


def product_problems(
    output: Any, input: Any, mat2: Any, _out_dtype: Any = None, *fused: Any
) -> Iterator[Problem]:
    # One B for the whole batch is a single GEMM, as `ck_gen.shapes_of` lists it.
    if input.dim() == 3 and mat2.stride(0) == 0 and input.is_contiguous():
        a, b = Matrix(input, lambda each: each.flatten(0, 1)), Matrix(mat2, lambda each: each[0])
    else:
        a, b = Matrix(input), Matrix(mat2)
    return _problems(a, b, output, _Fused(None, *fused))


def matmul_output(input: Any, mat2: Any, _falls_back: bool = False) -> Any:
    return product_output(input.dim(), input, mat2)


def matmul_problems(output: Any, input: Any, mat2: Any, *_: Any) -> Iterator[Problem]:
    """Only in their own layouts. Rather than transpose a gradient's operands, PyTorch runs it."""
    first, *others = product_problems(output, input, mat2)
    return (each for each in (first, *others) if each.call.layout == first.call.layout)


def scaled_output(
    input: Any, mat2: Any, _a: Any, _b: Any, _bias: Any = None, out_dtype: Any = None, *_: Any
) -> Any:
    return product_output(2, input, mat2, out_dtype)


def scaled_problems(
    output: Any,
    input: Any,
    mat2: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    _out_dtype: Any = None,
    preshuffled: bool = False,
    epilogue: str = "",
) -> Iterator[Problem]:
    fused = _Fused(bias, epilogue, scales=(scale_a, scale_b), is_preshuffled=preshuffled)
    return _problems(Matrix(input), Matrix(mat2), output, fused)


def _problems(a: Matrix, b: Matrix, output: Any, fused: _Fused) -> Iterator[Problem]:
    left, right = a.view(a.argument), b.view(b.argument)
    for of_a, of_b, copies in attempts_for(left, right, may_transpose_b=not fused.is_preshuffled):
        call = GemmCall(m=left.shape[-2], n=right.shape[-1], k=left.shape[-1] * _packed(left))
        call.batch = math.prod(left.shape[:-2])
        call.c.ld, call.c.batch_stride = call.n, call.m * call.n
        problem = Problem(call, f"{of_a}{of_b}r", fused.state)
        add_matrix(problem, call.a, a, of_a, copies=copies)
        add_matrix(problem, call.b, b, of_b, copies=copies)
        call.a.ld, call.b.ld = call.a.ld * _packed(left), call.b.ld * _packed(right)
        words = _add_fused(problem, fused, output)
        if fused.is_preshuffled:
            words.append(f"preshuffled16x{16 * _packed(right)}")
        problem.set_dtype((left, right, output), *words)
        yield problem


def _packed(tensor: Any) -> int:
    """The values in one of its elements."""
    return 2 if type_name(tensor.dtype) == "f4" else 1


def attempts_for(left: Any, right: Any, *, may_transpose_b: bool) -> list[tuple[str, str, bool]]:
    """The layouts of A and B, and whether to copy one that has gaps. Their own come first.

    A matrix of one row or column has both layouts, and counts as a linear layer's would.
    """
    is_transposed = left.stride(-2) == 1 and left.stride(-1) != 1 and left.shape[-2] > 1
    of_a, of_b = "c" if is_transposed else "r", "c" if right.stride(-2) == 1 else "r"
    attempts = [(of_a, of_b, False), (of_a, of_b, True), ("r", of_b, True)]
    if may_transpose_b:
        attempts += [("r", "c", True), ("r", "r", True)]
    return list(dict.fromkeys(attempts))


def add_matrix(problem: Problem, member: Any, matrix: Matrix, layout: str, *, copies: bool) -> None:
    def lines(tensor: Any) -> Any:
        return matrix.view(tensor) if layout == "r" else matrix.view(tensor).mT

    own = lines(matrix.argument)
    *_, count, length = own.shape
    is_strided = (length == 1 or own.stride(-1) == 1) and (count == 1 or own.stride(-2) >= length)
    is_readable = own.is_contiguous() if copies else is_strided
    if is_readable and own.data_ptr() == matrix.argument.data_ptr():
        member.ld, member.batch_stride = own.stride(-2), own.stride(0)
        problem.add(member)
    else:
        member.ld, member.batch_stride = length, count * length
        problem.add(member, lambda tensor: as_integers(lines(tensor)).contiguous())


def _add_line(problem: Problem, member: Any, tensor: Any, length: int) -> None:
    """A value for each row or each column, or one for all."""
    if tensor.numel() == length and tensor.is_contiguous():
        problem.add(member)
    else:
        problem.add(member, lambda each: each.reshape(-1).expand(length).contiguous())


def _add_like_output(problem: Problem, member: Any, tensor: Any, output: Any) -> None:
    call = problem.call
    if tensor.numel() == 1 or (tensor.numel() == call.n and tensor.shape[-1] == call.n):
        tensor.expand(output.shape)  # it fails if the tensor has more axes
        _add_line(problem, member, tensor, call.n)
    else:
        sizes = call.batch, call.m, call.n
        whole = Matrix(tensor, functools.partial(_expanded, output.shape, sizes))
        add_matrix(problem, member, whole, "r", copies=True)


def _expanded(shape: Sequence[int], sizes: Sequence[int], tensor: Any) -> Any:
    return tensor.expand(shape).reshape(sizes)


def _add_fused(problem: Problem, fused: _Fused, output: Any) -> list[str]:
    """Returns the words of the dtype for all that it has added."""
    call, ds, layouts = problem.call, fused.ds or (), []
    scales = _add_scales(problem, fused) if fused.scales else ""
    if fused.bias is not None:
        _add_like_output(problem, call.bias, fused.bias, output)
    for member, d in zip(problem.members_for(ds), ds, strict=True):
        if call.n > 1 and d.shape == (*output.shape[:-1], 1):  # a value for each row
            member.batch_stride = call.m
            _add_line(problem, member, d, call.batch * call.m)
            layouts.append("Col")
        else:
            _add_like_output(problem, member, d, output)
            layouts.append("Row")
    steps = [
        bias_word(fused.bias, output),
        fused.epilogue,
        *(type_name(d.dtype) for d in ds),
        *layouts,
    ]
    return [scales, *steps] if scales == "rowwise" else [*steps, scales]


def _add_scales(problem: Problem, fused: _Fused) -> str:
    """As in PyTorch, their sizes tell their kind."""
    call, (of_a, of_b) = problem.call, fused.scales
    if is_mx(of_a):
        add_mx_scales(problem, of_a, of_b)
        return "mx"
    if of_a.dtype != torch.float32 or of_b.dtype != torch.float32:
        raise UnservedError(f"scales must be float32, not {of_a.dtype} and {of_b.dtype}")
    is_by_row = of_a.numel() == 1 or of_a.shape == (call.m, 1)
    if is_by_row and (of_b.numel() == 1 or of_b.shape == (1, call.n)):
        _add_line(problem, call.a_scales, of_a, call.m)
        _add_line(problem, call.b_scales, of_b, call.n)
        return "rowwise"

    along_k, along_n = math.ceil(call.k / _SCALE_BLOCK), math.ceil(call.n / _SCALE_BLOCK)
    if (of_a.shape, of_b.shape) != ((call.m, along_k), (along_k, along_n)):
        raise UnservedError(
            f"scales of {sizes_of(of_a)} and {sizes_of(of_b)} are neither {call.m}x1 and "
            f"1x{call.n}, nor {call.m}x{along_k} and {along_k}x{along_n} for blocks"
        )
    # Scales lie like their matrix, except beside a preshuffled B.
    layouts = "cc" if fused.is_preshuffled else call.layout.decode()
    for member, scales, layout in zip(
        (call.a_scales, call.b_scales), fused.scales, layouts, strict=False
    ):
        add_matrix(problem, member, Matrix(scales), layout, copies=True)
        member.ld = 0
    return f"scale1x{_SCALE_BLOCK}x{_SCALE_BLOCK}"
