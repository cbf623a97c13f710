"""What recording a training step takes beyond a forward pass. Importing this imports PyTorch."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ck_gen.errors import CkGenError

STARTS_OF_BACKWARD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)


def run_backward(outputs: Any) -> None:
    """As from a loss that depends on all of them."""
    tracked = [each for each in _leaves(outputs) if getattr(each, "requires_grad", False)]
    if not tracked:
        raise CkGenError("no output of the model requires a gradient, so nothing would be trained")
    torch.autograd.backward(tracked, [torch.empty_like(each) for each in tracked])


def _leaves(outputs: Any) -> Iterator[Any]:
    for leaf in tree_leaves(outputs):
        yield from _leaves(vars(leaf)) if dataclasses.is_dataclass(leaf) else [leaf]


@contextlib.contextmanager
def with_gradients(on_attention: Callable[[Any], Any]) -> Iterator[None]:
    """On the meta device, autograd would take attention apart into GEMMs that no GPU runs.

    `on_attention` gets each result of it, and returns what the model is to see.
    """

    def attention(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> Any:
        return on_attention(_Attention.apply(query, key, value))

    with torch.library._scoped_library("aten", "IMPL") as library, torch.enable_grad():
        library.impl("scaled_dot_product_attention", attention, "AutogradMeta")
        yield


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, query: Any, key: Any, value: Any) -> Any:
        ctx.save_for_backward(query, key, value)
        return query.new_empty(*query.shape[:-1], value.shape[-1])

    @staticmethod
    def backward(ctx: Any, _: Any) -> tuple[Any, ...]:
        return tuple(map(torch.empty_like, ctx.saved_tensors))
