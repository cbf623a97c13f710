"""The two gradients of a convolution as calls of the launcher, in the way of _gemms.py.

Each op takes the gradient of the output, the other tensor that it reads, the sides of its result,
and then the arguments of `Settings`. The data gradient is also a transposed convolution.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ._convolutions import add_tensor, call_for, output_sides, problems_in_each_format
from ._library import BwdDataCall, BwdWeightCall, Call
from ._problems import Problem, require, sizes_of

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


class Settings(NamedTuple):
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int
    channels_last: bool
    """Whether the result has them so."""
    deterministic: bool
    falls_back: bool = False


def is_deterministic() -> bool:
    return bool(torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic)


def data_output(grad: Any, weight: Any, image: Sequence[int], *rest: Any) -> Any:
    settings = Settings(*rest)
    require(
        grad.dim() == weight.dim() and grad.shape[1] == weight.shape[0],
        lambda: f"{sizes_of(weight)} can't be applied to {sizes_of(grad)} as a transposed filter",
    )
    _require_fit(grad, image, weight.shape[2:], settings)
    return _empty(grad, (grad.shape[0], weight.shape[1] * settings.groups, *image), settings)


def weight_output(grad: Any, input: Any, filter: Sequence[int], *rest: Any) -> Any:
    settings = Settings(*rest)
    require(
        grad.shape[0] == input.shape[0] and input.shape[1] % settings.groups == 0,
        lambda: f"{sizes_of(grad)} is not the output for {sizes_of(input)}",
    )
    _require_fit(grad, input.shape[2:], filter, settings)
    return _empty(grad, (grad.shape[1], input.shape[1] // settings.groups, *filter), settings)


def _require_fit(grad: Any, image: Sequence[int], filter: Sequence[int], own: Settings) -> None:
    sides = output_sides(image, filter, own.stride, own.padding, own.dilation)
    require(
        sides == list(grad.shape[2:]) and own.groups > 0 and grad.shape[1] % own.groups == 0,
        lambda: f"{sizes_of(grad)} is not the output of this convolution in {own.groups} groups",
    )


def _empty(like: Any, sizes: Sequence[int], settings: Settings) -> Any:
    order = _CHANNELS_LAST[len(sizes)] if settings.channels_last else torch.contiguous_format
    return torch.empty(sizes, dtype=like.dtype, device=like.device, memory_format=order)


def data_problems(output: Any, grad: Any, weight: Any, _: Any, *rest: Any) -> Iterator[Problem]:
    return _problems(BwdDataCall, (output, weight, grad), weight, Settings(*rest))


def weight_problems(output: Any, grad: Any, input: Any, _: Any, *rest: Any) -> Iterator[Problem]:
    return _problems(BwdWeightCall, (input, output, grad), input, Settings(*rest))


def _problems(
    kind: type[Call], tensors: tuple[Any, Any, Any], b: Any, own: Settings
) -> Iterator[Problem]:
    """`tensors` stand for the input, the weights and the output. `b` is one of them."""
    input, weight, grad = tensors

    def new_call() -> Call:
        call = call_for(kind, input, weight, own.stride, own.padding, own.dilation, own.groups)
        call.deterministic = own.deterministic
        return call

    for problem, channels in problems_in_each_format(new_call, grad.dim(), own.channels_last):
        add_tensor(problem, problem.call.a, grad, grad.shape, channels)
        add_tensor(problem, problem.call.b, b, b.shape, channels)
        problem.set_dtype(tensors)
        yield problem


def data_of_pytorch(grad: Any, weight: Any, image: Sequence[int], *rest: Any) -> Any:
    input = data_output(grad, weight, image, *rest)
    return _of_pytorch(grad, input, weight, Settings(*rest), place=0)


def weight_of_pytorch(grad: Any, input: Any, filter: Sequence[int], *rest: Any) -> Any:
    weight = weight_output(grad, input, filter, *rest)
    return _of_pytorch(grad, input, weight, Settings(*rest), place=1)


def _of_pytorch(grad: Any, input: Any, weight: Any, own: Settings, place: int) -> Any:
    """Of the tensor whose gradient it computes, PyTorch reads only the sizes and the order."""
    window = own.stride, own.padding, own.dilation, False, [0] * len(own.stride), own.groups
    needed = [each == place for each in range(3)]
    return torch.ops.aten.convolution_backward(grad, input, weight, None, *window, needed)[place]
