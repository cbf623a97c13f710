"""The shapes of a model's experts, as `transformers` holds them. Importing this imports PyTorch."""

import inspect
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
            module.forward = _recording(module, activation, record)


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
    return _word_for(module.act_fn) if is_plain and hasattr(module, "act_fn") else None


def _word_for(act_fn: Callable[[Any], Any]) -> str | None:
    """Models have many classes for one activation, so its values tell it."""
    probe = torch.linspace(-20, 20, 80, device="cpu")
    try:
        values = act_fn(probe.clone())
    except (RuntimeError, TypeError):  # it has weights or more arguments
        return None
    for word, known in _ACTIVATIONS.items():
        if values.shape == probe.shape and values.allclose(known(probe), rtol=1e-5, atol=1e-5):
            return word
    return None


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
