"""Tell whether CK can fuse a module of experts, as `transformers` holds them.

Each package gets a copy of this file, so it imports nothing of ck-gen.
"""

from collections.abc import Callable
from typing import Any

import torch

# `transformers` sets these for experts that are not plain gated ones.
_PLAIN = {
    "has_bias": False,
    "has_post_expert_norm": False,
    "is_transposed": False,
    "is_concatenated": True,
}
_ACTIVATIONS = {"silu": torch.nn.functional.silu, "gelu": torch.nn.functional.gelu}


def activation_of(module: Any) -> str | None:
    """None unless it holds plain gated experts of 16 bits, with an activation that CK has."""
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
    return _name_of(module.act_fn) if is_plain and hasattr(module, "act_fn") else None


def _name_of(act_fn: Callable[[Any], Any]) -> str | None:
    """Models have many classes for one activation, so its values tell it."""
    probe = torch.linspace(-20, 20, 80, device="cpu")
    try:
        values = act_fn(probe.clone())
    except (RuntimeError, TypeError):  # it has weights or more arguments
        return None
    for name, known in _ACTIVATIONS.items():
        if values.shape == probe.shape and values.allclose(known(probe), rtol=1e-5, atol=1e-5):
            return name
    return None
