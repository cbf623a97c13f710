"""PyTorch's convolutions as calls of the launcher, in the way of _gemms.py."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ._library import Call, ConvCall
from ._problems import Problem, bias_word, require, sizes_of, type_name


def format_of(input: Any, weight: Any) -> Any:
    """As on a GPU, the channels are last if they are in the input or in the weights."""
    formats = map(torch._prims_common.suggest_memory_format, (input, weight))
    return next(
        (each for each in formats if each != torch.contiguous_format), torch.contiguous_format
    )


def has_channels_last(input: Any, weight: Any) -> bool:
    return bool(format_of(input, weight) != torch.contiguous_format)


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
        len(stride) == axes and groups > 0,
        lambda: f"conv{axes}d takes no {stride=} and {groups=}",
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
    sides = output_sides(input.shape[2:], weight.shape[2:], stride, padding, dilation)
    like = {"dtype": input.dtype, "device": input.device, "memory_format": format_of(input, weight)}
    return torch.empty((input.shape[0], weight.shape[0], *sides), **like)


def output_sides(
    image: Sequence[int],
    filter: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> list[int]:
    require(
        len(image) == len(filter) == len(stride) == len(padding) == len(dilation)
        and min(*stride, *dilation) > 0
        and min(padding) >= 0,
        lambda: f"conv{len(image)}d takes no {stride=}, {padding=} and {dilation=}",
    )
    sides = []
    for size, taps, step, pad, apart in zip(image, filter, stride, padding, dilation, strict=True):
        room = size + 2 * pad - apart * (taps - 1) - 1
        require(room >= 0, lambda: "the filter is larger than the padded image")
        sides.append(room // step + 1)
    return sides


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
    new_call = functools.partial(
        call_for, ConvCall, input, weight, stride, padding, dilation, groups
    )
    ds, pixels = ds or (), "DHW" if input.dim() == 5 else "HW"
    is_last = has_channels_last(input, weight)
    for problem, channels in problems_in_each_format(new_call, input.dim(), is_last, state):
        call = problem.call
        add_tensor(problem, call.a, input, input.shape, channels)
        add_tensor(problem, call.b, weight, weight.shape, channels)
        if bias is not None:
            problem.add(call.bias, None if bias.is_contiguous() else torch.Tensor.contiguous)
        for member, d in zip(problem.members_for(ds), ds, strict=True):
            add_tensor(problem, member, d, output.shape, channels)
        layouts = [f"NGK{pixels}" if channels == 1 else f"N{pixels}GK" for _ in ds]
        words = bias_word(bias, output), epilogue, *(type_name(d.dtype) for d in ds), *layouts
        problem.set_dtype((input, weight, output), *words)
        yield problem


def problems_in_each_format(
    new_call: Callable[[], Call], dims: int, channels_last: bool, state: Any = None
) -> Iterator[tuple[Problem, int]]:
    """First in that of the result. Each comes with the axis that its kernel has the channels at."""
    pixels = "DHW" if dims == 5 else "HW"
    for is_last in (channels_last, not channels_last):
        problem = Problem(new_call(), f"N{pixels}C" if is_last else f"NC{pixels}", state)
        channels = -1 if is_last else 1
        if is_last != channels_last:
            problem.stage = functools.partial(_empty_like, channels)
        yield problem, channels


def call_for(
    kind: type[Call],
    input: Any,
    weight: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Call:
    call = kind(images=input.shape[0], groups=groups, channels=weight.shape[1])
    call.filters = weight.shape[0] // groups
    by_axis = {"stride": stride, "pad": padding, "dilation": dilation}
    for name, sides in (by_axis | {"image": input.shape[2:], "filter": weight.shape[2:]}).items():
        one_row = [0 if name == "pad" else 1] if len(sides) == 1 else []  # CK has no NCW
        setattr(call, name, (*one_row, *sides))
    return call


def add_tensor(
    problem: Problem, member: Any, tensor: Any, shape: Sequence[int], channels: int
) -> None:
    """As in PyTorch, a tensor with gaps or with its channels elsewhere is copied."""

    def view(each: Any) -> Any:
        return each.expand(shape).movedim(1, channels)

    problem.add(member, None if view(tensor).is_contiguous() else lambda x: view(x).contiguous())


def _empty_like(channels: int, output: Any) -> Any:
    return output.new_empty(output.movedim(1, channels).shape).movedim(channels, 1)
