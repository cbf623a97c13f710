"""A transposed convolution as the data gradient of a plain one."""

from collections.abc import Sequence
from typing import Any

import torch

from ._conv_gradients import Settings, is_deterministic
from ._convolutions import has_channels_last
from ._library import NAME
from ._problems import require, sizes_of


def conv_transpose(
    input: Any,
    weight: Any,
    bias: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    output_padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    falls_back: bool = False,
) -> Any:
    axes = len(stride)
    require(
        {input.dim() - 2, weight.dim() - 2, *map(len, (padding, output_padding, dilation))}
        == {axes},
        lambda: f"conv_transpose{axes}d takes tensors and settings of {axes} axes",
    )
    require(
        bias is None or bias.shape == (weight.shape[1] * groups,),
        lambda: f"a bias of {sizes_of(bias)} doesn't fit {weight.shape[1] * groups} channels",
    )
    image: list[int] = []
    ends: list[int] = []
    for axis in range(axes):
        step, more, apart = stride[axis], output_padding[axis], dilation[axis]
        require(
            step > 0 and 0 <= more < max(step, apart),
            lambda: "output_padding must be less than the stride or the dilation",
        )
        window = apart * (weight.shape[2 + axis] - 1) + 1
        image.append((input.shape[2 + axis] - 1) * step + window + more - 2 * padding[axis])
        ends = [0, more // step, *ends]
    is_last = has_channels_last(input, weight)
    if any(ends):  # a convolution of that image has more pixels than the input
        input = torch.nn.functional.pad(input, ends)
    settings = Settings(stride, padding, dilation, groups, is_last, is_deterministic(), falls_back)
    result = getattr(torch.ops, NAME).conv_bwd_data(input, weight, image, *settings)
    return result if bias is None else result + bias.to(result.dtype).view(-1, *[1] * axes)
