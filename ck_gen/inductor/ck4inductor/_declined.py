"""The problems that Inductor's templates would compute wrongly, and that so get no ops."""

from __future__ import annotations

from ._data import gpu_facts
from ._problem import Operand, Problem

GROUPED = "Inductor passes the channels of all groups, where CK wants those of one"
_SLICED = "Inductor passes the start of a buffer, not that of a slice of it"


def why_no_gemm(problem: Problem) -> str | None:
    """The inputs are A and B, then two scales or none, then a bias or none."""
    if any(operand.offset != 0 for operand in problem.inputs):
        return _SLICED
    a, b, *others = problem.inputs
    for dtype in (a.dtype, b.dtype):
        if "float8" in dtype and dtype.endswith("fnuz") != (gpu_facts()["fp8"] == "fnuz"):
            return f"the kernels would read {dtype} as this GPU's own fp8"
    for operand in (a, b, problem.output):
        if len(operand.size) == 3 and not _has_adjacent_matrices(operand):
            return "Inductor takes the matrices of a batch to follow each other without a gap"
    if len(others) >= 2:
        return _why_not_scaled(problem.output, *others)
    return None


def _why_not_scaled(
    output: Operand, of_a: Operand, of_b: Operand, bias: Operand | None = None
) -> str | None:
    if bias and not (len(bias.size) == 1 and bias.is_packed((0,))):
        return "Inductor takes the bias of a scaled GEMM to be one packed row"
    if all(length == 1 for length in (*of_a.size, *of_b.size)):
        if not (of_a.is_constant and of_b.is_constant):
            return "Inductor reads these scales on the host, while a kernel may still write them"
        return None
    rows, columns = output.size
    has_their_shapes = (of_a.size, of_b.size) == ((rows, 1), (1, columns))
    if not (has_their_shapes and of_a.is_packed((0, 1)) and of_b.is_packed((0, 1))):
        return "Inductor takes scales to be one for each tensor, or for each row and column"
    return None


def _has_adjacent_matrices(operand: Operand) -> bool:
    batch, rows, columns = operand.size
    return bool(batch == 1 or operand.stride[0] == rows * columns)


def why_no_convolution(problem: Problem) -> str | None:
    if problem.pytorch < (2, 9):
        return "before 2.9, PyTorch fails with a KeyError on any convolution op"
    if any(operand.offset != 0 for operand in problem.inputs):
        return _SLICED
    if problem.is_transposed:
        return "Inductor would compute a transposed convolution as a forward one"
    if problem.groups != 1:
        return GROUPED
    for operand in (*problem.inputs, problem.output):
        # This is how Inductor tells the two layouts apart.
        is_channels_first, axes = operand.stride[-1] == 1, range(2, len(operand.size))
        if len(axes) != 2 and (len(axes) != 3 or is_channels_first):
            return "Inductor has CK only for 2D convolutions, and for 3D ones with channels last"
        if not operand.is_packed((0, 1, *axes) if is_channels_first else (0, *axes, 1)):
            return "Inductor takes the tensors of a convolution to be packed"
        if is_channels_first and operand.is_dynamic:
            return (
                "Inductor allocates the workspace for one size, and a larger one would overrun it"
            )
    return None
