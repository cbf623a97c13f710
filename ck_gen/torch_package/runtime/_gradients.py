"""The gradients of the ops, which PyTorch's own kernels compute."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves

_FUSED = ("epilogue", "ds")

Gradient = Callable[..., tuple[Any, ...]]
"""Takes that of the output, which inputs need one, and the op's arguments."""


def of_linear(
    grad: Any, needed: Any, input: Any, weight: Any, bias: Any = None, *_: Any
) -> tuple[Any, ...]:
    rows = grad.reshape(-1, grad.shape[-1])
    return (
        grad @ weight if needed[0] else None,
        rows.mT @ input.reshape(-1, input.shape[-1]) if needed[1] else None,
        None if bias is None else grad.sum_to_size(bias.shape),
    )


def of_product(grad: Any, needed: Any, input: Any, mat2: Any, *_: Any) -> tuple[Any, ...]:
    grad = grad.to(input.dtype)
    return grad @ mat2.mT if needed[0] else None, input.mT @ grad if needed[1] else None


def of_conv(
    grad: Any, needed: Any, input: Any, weight: Any, bias: Any, *rest: Any
) -> tuple[Any, ...]:
    stride, padding, dilation, groups, *_ = rest
    sizes = None if bias is None else bias.shape
    settings = stride, padding, dilation, False, [0] * len(stride), groups
    return tuple(
        torch.ops.aten.convolution_backward(grad, input, weight, sizes, *settings, needed[:3])
    )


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
                    f"{op} has no gradient with scales or an epilogue; use no_grad()"
                )
            tensors, needed = ctx.saved_tensors, (*ctx.needs_input_grad[1:], False)
            return None, *gradient(grad, needed, *tensors, *ctx.others)[: len(tensors)]

    def kernel(*arguments: Any) -> Any:
        is_tracked = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
        if is_tracked or forward_ad._current_level >= 0:  # there it fails, and loses no tangent
            return Recorded.apply(arguments, *filter(torch.is_tensor, tree_leaves(arguments)))
        return below_autograd(*arguments)

    return kernel
