"""The gradients of the ops. Each is made of ops that have gradients themselves.

Those are the products that PyTorch's autograd would run, and that `ck_gen.training_shapes_of`
therefore lists. PyTorch's own kernels compute any that this package doesn't serve.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves

from ._conv_gradients import Settings, is_deterministic
from ._convolutions import has_channels_last
from ._library import NAME

_OPS = getattr(torch.ops, NAME)
_FUSED = ("epilogue", "ds")

Gradient = Callable[..., tuple[Any, ...]]
"""Takes that of the output, which inputs need one, and the op's arguments."""


def of_linear(
    grad: Any, needed: Any, input: Any, weight: Any, bias: Any = None, *_: Any
) -> tuple[Any, ...]:
    rows, inputs = grad.reshape(-1, grad.shape[-1]), input.reshape(-1, input.shape[-1])
    of_input, of_transposed = of_product(rows, needed, inputs, weight.mT)
    return (
        of_input.reshape(input.shape) if needed[0] else None,
        of_transposed.mT if needed[1] else None,
        None if bias is None else grad.sum_to_size(bias.shape),
    )


def of_product(grad: Any, needed: Any, input: Any, mat2: Any, *_: Any) -> tuple[Any, ...]:
    grad = grad.to(input.dtype)
    return (
        _product_like(input, grad, mat2.mT) if needed[0] else None,
        _product_like(mat2, input.mT, grad) if needed[1] else None,
    )


def _product_like(matrix: Any, left: Any, right: Any) -> Any:
    """The gradient of a column-major matrix is column-major too."""
    if matrix.dim() == 2 and matrix.stride(0) == 1 and matrix.stride(1) == matrix.shape[0]:
        return _OPS.matmul(right.mT, left.mT, True).mT
    return _OPS.matmul(left, right, True)


def of_grouped(
    grad: Any, needed: Any, input: Any, mat2: Any, offs: Any, *_: Any
) -> tuple[Any, ...]:
    def like(matrix: Any, left: Any, right: Any) -> Any:
        if matrix.stride(-2) == 1 and matrix.stride(-1) == matrix.shape[-2]:
            return _OPS.grouped_mm(right.mT, left.mT, offs, None, True).mT
        return _OPS.grouped_mm(left, right, offs, None, True)

    grad = grad.to(input.dtype).contiguous()
    return (
        like(input, grad, mat2.mT) if needed[0] else None,
        like(mat2, input.mT, grad) if needed[1] else None,
        None,
    )


def of_conv(
    grad: Any, needed: Any, input: Any, weight: Any, bias: Any, *rest: Any
) -> tuple[Any, ...]:
    stride, padding, dilation, groups, *_ = rest
    is_last = has_channels_last(input, weight)
    settings = _for_a_gradient(stride, padding, dilation, groups, is_last, False)
    return (
        _OPS.conv_bwd_data(grad, weight, input.shape[2:], *settings) if needed[0] else None,
        _OPS.conv_bwd_weight(grad, input, weight.shape[2:], *settings) if needed[1] else None,
        None if bias is None else grad.sum([0, *range(2, grad.dim())]),
    )


def of_bwd_data(
    grad: Any, needed: Any, images: Any, weight: Any, _image: Any, *rest: Any
) -> tuple[Any, ...]:
    """`grad` is in the place of the convolution's input, and `images` in that of its output."""
    settings = _for_a_gradient(*rest)
    return (
        _conv(grad, weight, settings) if needed[0] else None,
        _OPS.conv_bwd_weight(images, grad, weight.shape[2:], *settings) if needed[1] else None,
    )


def of_bwd_weight(
    grad: Any, needed: Any, images: Any, input: Any, _filter: Any, *rest: Any
) -> tuple[Any, ...]:
    """`grad` is in the place of the convolution's weights, and `images` in that of its output."""
    settings = _for_a_gradient(*rest)
    return (
        _conv(input, grad, settings) if needed[0] else None,
        _OPS.conv_bwd_data(images, grad, input.shape[2:], *settings) if needed[1] else None,
    )


def _for_a_gradient(*settings: Any) -> Settings:
    return Settings(*settings)._replace(deterministic=is_deterministic(), falls_back=True)


def _conv(input: Any, weight: Any, own: Settings) -> Any:
    conv = getattr(_OPS, f"conv{input.dim() - 2}d")
    return conv(input, weight, None, own.stride, own.padding, own.dilation, own.groups, True)


def autograd_kernel(op: Any, gradient: Gradient | None) -> Callable[..., Any]:
    """That of `torch.library.register_autograd` would take as long as the launch itself."""
    names = [argument.name for argument in op._schema.arguments]

    def below_autograd(*arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op(*arguments)

    class Recorded(torch.autograd.Function):  # type: ignore[misc]
        """An op's first arguments are its tensors. Autograd sees only those that it gets singly."""

        @staticmethod
        def forward(ctx: Any, arguments: Any, *tensors: Any) -> Any:
            ctx.save_for_backward(*tensors)
            ctx.others = arguments[len(tensors) :]
            ctx.is_fused = any(dict(zip(names, arguments, strict=False)).get(n) for n in _FUSED)
            return below_autograd(*arguments)

        @staticmethod
        def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
            if gradient is None or ctx.is_fused:
                raise RuntimeError(
                    f"{op} has no gradient with scales, an epilogue or fused experts; use no_grad()"
                )
            tensors, needed = ctx.saved_tensors, (*ctx.needs_input_grad[1:], False)
            with torch._C._DisableAutocast():  # a gradient has the types of its forward pass
                return None, *gradient(grad, needed, *tensors, *ctx.others)[: len(tensors)]

    def kernel(*arguments: Any) -> Any:
        is_tracked = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
        if is_tracked or forward_ad._current_level >= 0:  # there it fails, and loses no tangent
            return Recorded.apply(arguments, *filter(torch.is_tensor, tree_leaves(arguments)))
        return below_autograd(*arguments)

    return kernel
