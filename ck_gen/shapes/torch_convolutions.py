"""The shapes of PyTorch's convolutions. Each function takes a result and the arguments."""

from collections.abc import Sequence
from typing import Any

import attrs
import torch
from torch.utils._pytree import tree_map_only

from ck_gen.ck.names import conv_layout
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv_bwd_data.shape import ConvBwdDataShape
from ck_gen.problems.conv_bwd_weight.shape import ConvBwdWeightShape

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def as_on_a_gpu(result: Any, name: str, args: Any) -> Any:
    """There a convolution's results have their channels last if its input or its weights have."""
    deciding = args[1:3] if name == "convolution_backward" else args[:2]
    if "convolution" not in name or not any(map(_is_channels_last, deciding)):
        return result
    return tree_map_only(torch.Tensor, _with_channels_last, result)


def _is_channels_last(tensor: Any) -> bool:
    return torch._prims_common.suggest_memory_format(tensor) in _CHANNELS_LAST.values()


def _with_channels_last(tensor: Any) -> Any:
    order = _CHANNELS_LAST.get(tensor.dim(), torch.contiguous_format)
    return tensor.contiguous(memory_format=order)


def convolution(result: Any, images: Any, weights: Any, bias: Any, *settings: Any) -> ConvShape:
    """A transposed one is a data gradient, to which PyTorch adds the bias afterwards."""
    plain = _plain(result, images, weights, *settings)
    if _is_transposed(settings):
        return ConvBwdDataShape.of(plain)
    return plain if bias is None else attrs.evolve(plain, dtype=f"{plain.dtype}+bias")


def gradients(
    _: Any, output: Any, images: Any, weights: Any, _bias: Any, *settings: Any
) -> list[ConvShape]:
    plain = _plain(output, images, weights, *settings)
    of_images = plain if _is_transposed(settings) else ConvBwdDataShape.of(plain)
    both, are_needed = (of_images, ConvBwdWeightShape.of(plain)), settings[-1]
    return [shape for shape, is_needed in zip(both, are_needed, strict=False) if is_needed]


def _is_transposed(settings: Sequence[Any]) -> bool:
    return bool(settings[3])


def _plain(
    output: Any,
    images: Any,
    weights: Any,
    stride: list[int],
    pad: list[int],
    dilation: list[int],
    is_transposed: bool,
    _output_pad: list[int],
    groups: int,
    *_: Any,
) -> ConvShape:
    """For a transposed convolution, the one that leads from its output back to its images."""
    n, _, *image = (output if is_transposed else images).shape
    filters, c, *window = weights.shape
    if len(image) == 1:  # PyTorch runs it as an image of one row
        image, window, stride, dilation = ([1, *each] for each in (image, window, stride, dilation))
        pad = [0, *pad]
    channels_last = _is_channels_last(images) or _is_channels_last(weights)
    return ConvShape(
        n=n,
        c=c,
        k=filters // groups,
        groups=groups,
        image=image,
        filter=tuple(window),
        stride=tuple(stride),
        pad=tuple(pad),
        dilation=tuple(dilation),
        dtype=str(images.dtype),
        layout=conv_layout(len(image), channels_last=channels_last),
    )
