"""The public functions, which have PyTorch's own arguments and defaults.

`fused` stands for the keywords `epilogue`, `ds` and `state`.
"""

from collections.abc import Sequence
from typing import Any

import torch

from . import _ops
from ._library import UnservedError
from ._microscaling import is_mx

Tensor = Any
Sides = int | Sequence[int]


def linear(input: Tensor, weight: Tensor, bias: Tensor = None, **fused: Any) -> Tensor:
    """Like `torch.nn.functional.linear`."""
    return _ops.linear(input, weight, bias, **fused)


def mm(
    input: Tensor, mat2: Tensor, out_dtype: Any = None, *, out: Tensor = None, **fused: Any
) -> Tensor:
    """Like `torch.mm`."""
    result = _ops.mm(input, mat2, out_dtype, **fused)
    return result if out is None else _copied(result, out)


def bmm(
    input: Tensor, mat2: Tensor, out_dtype: Any = None, *, out: Tensor = None, **fused: Any
) -> Tensor:
    """Like `torch.bmm`."""
    result = _ops.bmm(input, mat2, out_dtype, **fused)
    return result if out is None else _copied(result, out)


def scaled_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor = None,
    scale_result: Tensor = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor = None,
    preshuffled: bool = False,
    epilogue: str = "",
) -> Tensor:
    """Like `torch._scaled_mm`. With `preshuffled`, `mat2` is `preshuffle(weight).t()`."""
    if scale_result is not None:
        raise UnservedError("no instance takes a scale_result")
    # CK's MX kernels take no bias.
    fused, later = (None, bias) if is_mx(scale_a) else (bias, None)
    if later is not None and epilogue:
        raise UnservedError(f"an MX kernel takes no bias, so apply {epilogue} after the call")
    result = _ops.scaled_mm(input, mat2, scale_a, scale_b, fused, out_dtype, preshuffled, epilogue)
    if later is not None:
        result += later
    return result if out is None else _copied(result, out)


def grouped_mm(
    input: Tensor, mat2: Tensor, offs: Tensor = None, bias: Tensor = None, out_dtype: Any = None
) -> Tensor:
    """Like `torch._grouped_mm`. It never waits for `offs`."""
    if bias is not None:
        raise UnservedError("grouped_mm takes no bias, as PyTorch's takes none")
    if offs is None:
        return bmm(input, mat2, out_dtype)
    return _ops.grouped_mm(input, mat2, offs, out_dtype)


def preshuffle(weight: Tensor) -> Tensor:
    """A weight of N x K bytes, of fp8, int8 or pairs of fp4, in the kernels' and aiter's order."""
    n, k = weight.shape
    if weight.element_size() != 1 or n % 16 or k % 64:
        raise ValueError("preshuffle takes 8-bit weights of N x K, in multiples of 16 x 64")
    blocks = weight.view(torch.uint8).reshape(n // 16, 16, k // 16, 16)
    return blocks.transpose(1, 2).reshape(n, k).view(weight.dtype)


def _copied(result: Tensor, out: Tensor) -> Tensor:
    if out.dtype != result.dtype:
        raise RuntimeError(f"out must be of {result.dtype}, not of {out.dtype}")
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


def convolution(
    axes: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    settings: tuple[Sides, Sides | str, Sides, int],
    **fused: Any,
) -> Tensor:
    """`settings` are the stride, padding, dilation and groups."""
    if input.dim() == axes + 1:  # one image, without a batch
        return convolution(axes, input[None], weight, bias, settings, **fused)[0]
    stride, padding, dilation, groups = settings
    stride, dilation = _for_each_axis(stride, axes), _for_each_axis(dilation, axes)
    if padding == "same" and max(stride) == 1:
        totals = [
            apart * (taps - 1) for apart, taps in zip(dilation, weight.shape[2:], strict=True)
        ]
        padding = [total // 2 for total in totals]
        if any(total % 2 for total in totals):  # the odd pixel goes at the end
            ends = [side for total in reversed(totals) for side in (0, total % 2)]
            input = torch.nn.functional.pad(input, ends)
    elif padding == "valid":
        padding = 0
    elif isinstance(padding, str):
        raise RuntimeError(
            f"padding must be 'valid', or 'same' with a stride of 1, not {padding!r}"
        )
    pads = _for_each_axis(padding, axes)
    return _ops.convs[axes](input, weight, bias, stride, pads, dilation, groups, **fused)


def transposed_convolution(
    axes: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    settings: tuple[Sides, Sides, Sides, Sides, int],
    *,
    falls_back: bool = False,
) -> Tensor:
    """`settings` are the stride, padding, output padding, dilation and groups."""
    if input.dim() == axes + 1:
        batch = input[None]
        return transposed_convolution(axes, batch, weight, bias, settings, falls_back=falls_back)[0]
    stride, padding, extra, dilation = (_for_each_axis(each, axes) for each in settings[:4])
    own = stride, padding, extra, dilation, settings[4], falls_back
    return _ops.conv_transpose(input, weight, bias, *own)


def _for_each_axis(sides: Sides, axes: int) -> list[int]:
    given = list(sides) if isinstance(sides, Sequence) else [sides]
    return given * axes if len(given) == 1 else given


def _conv(axes: int) -> Any:
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor = None,
        stride: Sides = 1,
        padding: Sides | str = 0,
        dilation: Sides = 1,
        groups: int = 1,
        **fused: Any,
    ) -> Tensor:
        return convolution(axes, input, weight, bias, (stride, padding, dilation, groups), **fused)

    conv.__name__ = conv.__qualname__ = f"conv{axes}d"
    conv.__doc__ = f"Like `torch.nn.functional.conv{axes}d`."
    return conv


def _conv_transpose(axes: int) -> Any:
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor = None,
        stride: Sides = 1,
        padding: Sides = 0,
        output_padding: Sides = 0,
        groups: int = 1,
        dilation: Sides = 1,
    ) -> Tensor:
        settings = stride, padding, output_padding, dilation, groups
        return transposed_convolution(axes, input, weight, bias, settings)

    conv.__name__ = conv.__qualname__ = f"conv_transpose{axes}d"
    conv.__doc__ = f"Like `torch.nn.functional.conv_transpose{axes}d`."
    return conv


conv1d, conv2d, conv3d = map(_conv, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_conv_transpose, (1, 2, 3))
