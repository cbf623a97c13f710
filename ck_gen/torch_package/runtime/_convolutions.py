"""PyTorch's convolutions as calls of the launcher, in the way of _gemms.py."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ._library import ConvCall
from ._problems import Problem, bias_word, require, sizes_of, type_name


def format_of(input: Any, weight: Any) -> Any:
    """As on a GPU, the channels are last if they are in the input or in the weights."""
    formats = map(torch._prims_common.suggest_memory_format, (input, weight))
    return next(
        (each for each in formats if each != torch.contiguous_format), torch.contiguous_format
    )


def conv_output(
    axes: int,
    input: Any,
    weight: Any,
    bias: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    *_: Any,
) -> Any:
    require(
        len(stride) == len(padding) == len(dilation) == axes
        and min(*stride, *dilation, groups) > 0
        and min(padding) >= 0,
        lambda: f"conv{axes}d takes no {stride=}, {padding=}, {dilation=} and {groups=}",
    )
    require(
        input.dim() == weight.dim() == axes + 2
        and input.shape[1] == weight.shape[1] * groups
        and weight.shape[0] % groups == 0,
        lambda: f"conv{axes}d can't apply {sizes_of(weight)} to {sizes_of(input)} with {groups=}",
    )
    require(
        bias is None or bias.shape == weight.shape[:1],
        lambda: f"a bias of {sizes_of(bias)} doesn't fit {weight.shape[0]} filters",
    )
    sides = []
    for image, taps, step, pad, apart in zip(
        input.shape[2:], weight.shape[2:], stride, padding, dilation, strict=True
    ):
        room = image + 2 * pad - apart * (taps - 1) - 1
        require(room >= 0, lambda: "the filter is larger than the padded image")
        sides.append(room // step + 1)
    like = {"dtype": input.dtype, "device": input.device, "memory_format": format_of(input, weight)}
    return torch.empty((input.shape[0], weight.shape[0], *sides), **like)


def conv_problems(
    output: Any,
    input: Any,
    weight: Any,
    bias: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    _falls_back: bool = False,
    epilogue: str = "",
    ds: Sequence[Any] | None = None,
    state: Sequence[float] | None = None,
) -> Iterator[Problem]:
    """As in PyTorch, a tensor with gaps or with its channels elsewhere is copied."""
    is_output_first, ds = format_of(input, weight) == torch.contiguous_format, ds or ()
    pixels = "DHW" if input.dim() == 5 else "HW"
    for is_first in (is_output_first, not is_output_first):
        call = _call_for(input, weight, groups, stride=stride, dilation=dilation, pad=padding)
        problem = Problem(call, f"NC{pixels}" if is_first else f"N{pixels}C", state)
        channels = 1 if is_first else -1
        if is_first != is_output_first:
            problem.stage = functools.partial(_empty_like, channels)
        _add(problem, call.a, input, input.shape, channels)
        _add(problem, call.b, weight, weight.shape, channels)
        if bias is not None:
            problem.add(call.bias, None if bias.is_contiguous() else torch.Tensor.contiguous)
        for member, d in zip(problem.members_for(ds), ds, strict=True):
            _add(problem, member, d, output.shape, channels)
        layouts = [f"NGK{pixels}" if is_first else f"N{pixels}GK" for _ in ds]
        words = bias_word(bias, output), epilogue, *(type_name(d.dtype) for d in ds), *layouts
        problem.set_dtype((input, weight, output), *words)
        yield problem


def _call_for(input: Any, weight: Any, groups: int, **by_axis: Sequence[int]) -> ConvCall:
    call = ConvCall(images=input.shape[0], groups=groups, channels=weight.shape[1])
    call.filters = weight.shape[0] // groups
    for name, sides in (by_axis | {"image": input.shape[2:], "filter": weight.shape[2:]}).items():
        one_row = [0 if name == "pad" else 1] if len(sides) == 1 else []  # CK has no NCW
        setattr(call, name, (*one_row, *sides))
    return call


def _add(problem: Problem, member: Any, tensor: Any, shape: Sequence[int], channels: int) -> None:
    """`channels` is the axis that the kernel has them at."""

    def view(each: Any) -> Any:
        return each.expand(shape).movedim(1, channels)

    problem.add(member, None if view(tensor).is_contiguous() else lambda x: view(x).contiguous())


def _empty_like(channels: int, output: Any) -> Any:
    return output.new_empty(output.movedim(1, channels).shape).movedim(channels, 1)
