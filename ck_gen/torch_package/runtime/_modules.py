"""Switch the layers of a model over to this package."""

from typing import Any, NamedTuple

import torch
from torch import nn

from . import _ops
from ._convolutions import output_sides
from ._functions import convolution, transposed_convolution
from ._plans import Op, Plan, plan_for

_TRIAL_SIDE = 16


class Switched(NamedTuple):
    layers: list[str]
    """The names of those that now call this package."""
    left: dict[str, str]
    """By name, why each other linear or convolutional layer stays with PyTorch."""

    def __str__(self) -> str:
        causes = (f"\n  {name}: {cause}" for name, cause in self.left.items())
        return f"{len(self.layers)} switched, {len(self.left)} left to PyTorch{''.join(causes)}"


class Linear(nn.Linear):  # type: ignore[misc]
    def forward(self, input: Any) -> Any:
        if input.is_meta:  # so that `ck_gen.shapes_of` still finds it
            return super().forward(input)
        if input.is_nested or input.layout != torch.strided:
            _ops.fallbacks["no instance takes a nested or sparse tensor"] += 1
            return super().forward(input)
        return _ops.linear(input, self.weight, self.bias, True)


class _Conv:
    def _conv_forward(self: Any, input: Any, weight: Any, bias: Any) -> Any:
        if input.is_meta:
            return super()._conv_forward(input, weight, bias)  # type: ignore[misc]
        padding = self.padding
        if self.padding_mode != "zeros":
            input = nn.functional.pad(
                input, self._reversed_padding_repeated_twice, self.padding_mode
            )
            padding = 0
        settings = self.stride, padding, self.dilation, self.groups
        return convolution(len(self.stride), input, weight, bias, settings, falls_back=True)


class Conv1d(_Conv, nn.Conv1d): ...  # type: ignore[misc]


class Conv2d(_Conv, nn.Conv2d): ...  # type: ignore[misc]


class Conv3d(_Conv, nn.Conv3d): ...  # type: ignore[misc]


class _ConvTranspose:
    def forward(self: Any, input: Any, output_size: Any = None) -> Any:
        if input.is_meta:
            return super().forward(input, output_size)  # type: ignore[misc]
        axes, stride, padding, dilation = len(self.stride), self.stride, self.padding, self.dilation
        extra = self._output_padding(
            input, output_size, stride, padding, self.kernel_size, axes, dilation
        )
        settings = stride, padding, extra, dilation, self.groups
        weight, bias = self.weight, self.bias
        return transposed_convolution(axes, input, weight, bias, settings, falls_back=True)


class ConvTranspose1d(_ConvTranspose, nn.ConvTranspose1d): ...  # type: ignore[misc]


class ConvTranspose2d(_ConvTranspose, nn.ConvTranspose2d): ...  # type: ignore[misc]


class ConvTranspose3d(_ConvTranspose, nn.ConvTranspose3d): ...  # type: ignore[misc]


_OURS = {
    getattr(nn, own.__name__): own
    for own in (Linear, Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d)
}
_MULTIPLYING = (nn.Linear, nn.modules.conv._ConvNd, nn.MultiheadAttention, nn.Bilinear, nn.RNNBase)


def switch(model: Any) -> Switched:
    """Make each Linear, Conv and ConvTranspose layer call this package, if that has kernels for it.

    The model must have its device and type, and an autocast must be on. Its parameters stay the
    same. If an input turns out to be unserved, PyTorch runs that call, and `fallbacks` counts it.
    """
    result = Switched([], {})
    for name, layer in model.named_modules():
        if isinstance(getattr(layer, "gate_up_proj", None), torch.Tensor):
            result.left[name or type(layer).__name__] = "its weights must be laid out; see Experts"
        if not isinstance(layer, _MULTIPLYING):
            continue
        if cause := _why_left(layer):
            result.left[name or type(layer).__name__] = cause
        else:
            layer.__class__ = _OURS.get(type(layer), type(layer))
            result.layers.append(name or type(layer).__name__)
    for block in model.modules():
        # Without a hook, it would skip its layers for a fused kernel of PyTorch's.
        if isinstance(block, nn.TransformerEncoderLayer) and isinstance(block.linear1, Linear):
            block.linear1.register_forward_pre_hook(_do_nothing)
    return result


def _do_nothing(*_: Any) -> None:
    pass


def _why_left(layer: Any) -> str:
    if type(layer) not in (*_OURS, *_OURS.values()):
        return f"{type(layer).__module__}.{type(layer).__name__} has code of its own"
    if layer.weight.is_meta:
        return "its weight is on the meta device; load it first"
    if type(layer.weight) not in (nn.Parameter, torch.Tensor):
        return f"its weight is a {type(layer.weight).__name__}"
    with torch.no_grad():
        op, trial = _trial(layer)
        arguments = [_ops.as_autocast(each, layer.weight.device.type) for each in trial]
        plan = plan_for(op, arguments, op.output(*arguments))
    return "" if isinstance(plan, Plan) else plan


def _trial(layer: Any) -> tuple[Op, tuple[Any, ...]]:
    """A small call in the place of the layer's real ones, whose sizes aren't known yet."""
    weight, bias = layer.weight, layer.bias
    if isinstance(layer, nn.Linear):
        return _ops.LINEAR, (weight.new_empty(_TRIAL_SIDE, layer.in_features), weight, bias)
    image = [_TRIAL_SIDE * each for each in layer.stride]
    sides = zip(layer.dilation, layer.kernel_size, strict=True)
    pads = [(apart * (taps - 1) + 1) // 2 for apart, taps in sides]
    settings = list(layer.stride), pads, list(layer.dilation), layer.groups
    if layer.transposed:
        smaller = output_sides(image, layer.kernel_size, *settings[:3])
        images = weight.new_empty(1, layer.in_channels, *smaller)
        return _ops.BWD_DATA, (images, weight, image, *settings, False, False)
    images = weight.new_empty(1, layer.in_channels, *image)
    return _ops.CONVS[len(pads)], (images, weight, bias, *settings)
