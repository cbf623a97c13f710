"""The shapes of a model's experts, as `transformers` holds them. Importing this imports PyTorch."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from ck_gen.problems.moe.shape import MoeShape
from ck_gen.problems.shape import Shape
from ck_gen.shapes.plain_experts import activation_of

_WORDS = {"silu": "", "gelu": "+geglu"}


def record_experts(model: Any, record: Callable[[Shape], None]) -> None:
    """From now on, each layer of experts that CK can fuse only reports its shape."""
    for module in model.modules():
        if activation := activation_of(module):
            module.forward = _recording(module, _WORDS[activation], record)


def _recording(module: Any, activation: str, record: Callable[[Shape], None]) -> Callable[..., Any]:
    own_forward = module.forward
    experts, model_dim, inter_dim = module.down_proj.shape

    def forward(*inputs: Any, **named: Any) -> Any:
        match list(inspect.signature(own_forward).bind(*inputs, **named).arguments.values()):
            case [tokens, torch.Tensor() as ids, torch.Tensor() as weights] if (
                ids.shape == weights.shape and ids.dtype in (torch.int32, torch.int64)
            ):
                sizes = tokens.numel() // model_dim, model_dim, inter_dim, experts, ids.shape[-1]
                record(MoeShape(*sizes, dtype=f"{module.down_proj.dtype}{activation}"))
                return torch.empty_like(tokens)
        return own_forward(*inputs, **named)  # `Experts` couldn't replace it

    return forward


def grouped_mm_in_any_type(grouped_mm: Any, a: Any, b: Any, *rest: Any, **named: Any) -> Any:
    """On the meta device, and only there, PyTorch insists on bf16."""
    return grouped_mm(a.bfloat16(), b.bfloat16(), *rest, **named).to(a.dtype)
