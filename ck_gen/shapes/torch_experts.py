"""The shapes of a model's experts, as `transformers` holds them. Importing this imports PyTorch."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ck_gen.problems.moe.shape import MoeShape
from ck_gen.problems.shape import Shape

# `transformers` sets these for experts that are not plain gated ones.
_PLAIN = {
    "has_bias": False,
    "has_post_expert_norm": False,
    "is_transposed": False,
    "is_concatenated": True,
}
_ACTIVATIONS = {"": torch.nn.functional.silu, "+geglu": torch.nn.functional.gelu}


def record_experts(model: Any, record: Callable[[Shape], None]) -> None:
    """From now on, each layer of experts that CK can fuse only reports its shape."""
    for module in model.modules():
        if (activation := _activation_word(module)) is not None:
            module.forward = functools.partial(_forward, module, activation, record)


def _activation_word(module: Any) -> str | None:
    weights = [getattr(module, name, None) for name in ("gate_up_proj", "down_proj")]
    if not all(isinstance(each, torch.Tensor) and each.dim() == 3 for each in weights):
        return None
    experts, model_dim, inter_dim = module.down_proj.shape
    gate = getattr(getattr(module, "_apply_gate", None), "__name__", "_default_apply_gate")
    is_plain = (
        module.gate_up_proj.shape == (experts, 2 * inter_dim, model_dim)
        and module.gate_up_proj.element_size() == 2
        and gate == "_default_apply_gate"
        and all(getattr(module, name, usual) == usual for name, usual in _PLAIN.items())
    )
    if not (is_plain and hasattr(module, "act_fn")):
        return None
    probe = torch.linspace(-20, 20, 81, device="cpu")
    for word, known in _ACTIVATIONS.items():
        if torch.allclose(module.act_fn(probe), known(probe), rtol=1e-5, atol=1e-5):
            return word
    return None


def _forward(
    module: Any, activation: str, record: Callable[[Shape], None], *inputs: Any, **named: Any
) -> Any:
    tokens, ids, *_ = (*inputs, *named.values())
    experts, model_dim, inter_dim = module.down_proj.shape
    sizes = tokens.numel() // model_dim, model_dim, inter_dim, experts, ids.shape[-1]
    record(MoeShape(*sizes, dtype=f"{module.down_proj.dtype}{activation}"))
    return torch.empty_like(tokens)
