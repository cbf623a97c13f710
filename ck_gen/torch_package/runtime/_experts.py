"""The weights of a layer of experts, laid out as the kernels want them."""

import itertools
import math
from typing import Any

import torch
from torch import nn

from . import _ops
from ._plain_experts import activation_of  # type: ignore[import-untyped]  # wheel.py adds it
from ._problems import sizes_of, type_name

_SCALE_BLOCK = 128
_ROWS_TOGETHER, _LOAD_BYTES, _LOADS_IN_A_STEP = 16, 16, 4
_ACTIVATIONS = {"silu": "", "gelu": "geglu"}
_OCP = (torch.float8_e4m3fn, torch.float8_e5m2)


class Experts(nn.Module):  # type: ignore[misc]
    """It keeps a padded and preshuffled copy of the weights, and is for inference.

    `gate_up` is E x 2I x H with each expert's gate first, and `down` is E x H x I. Weights of 8
    bits have a scale for each expert, for each row, or for each block of 128 x 128.
    Its buffers hold their bits as integers, which `model.to(dtype)` leaves alone.
    """

    def __init__(
        self,
        gate_up: Any,
        down: Any,
        gate_up_scales: Any = None,
        down_scales: Any = None,
        *,
        activation: str = "silu",
        doweight_stage1: bool = False,
    ) -> None:
        super().__init__()
        if down.dim() != 3 or gate_up.shape != (len(down), 2 * down.shape[2], down.shape[1]):
            given = f"{sizes_of(gate_up)} and {sizes_of(down)}"
            raise ValueError(f"the weights must be E x 2I x H and E x H x I, not {given}")
        if activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be 'silu' or 'gelu', not {activation!r}")
        if gate_up.dtype != down.dtype or gate_up.element_size() > 2:
            given = f"{gate_up.dtype} and {down.dtype}"
            raise ValueError(f"the weights must share a type of 8 or 16 bits, not {given}")
        _, self.model_dim, self.inter_dim = down.shape
        halves = gate_up.detach().unflatten(1, (2, -1)), down.detach()[:, None]
        kind = _kind_of_scales(halves, (gate_up_scales, down_scales))
        self.dtype, granule = gate_up.dtype, granule_of(gate_up.dtype, kind)
        for name, weights, scales in zip(
            ("gate_up", "down"), halves, (gate_up_scales, down_scales), strict=True
        ):
            self.register_buffer(name, _preshuffled(weights, granule))
            self.register_buffer(f"{name}_scales", _laid_out(scales, kind, weights, granule))
        # Its name keeps `load_state_dict` from taking the bits of another type.
        self.register_buffer(f"in_{type_name(self.dtype)}", self.down.new_empty(0))
        words = kind, _ACTIVATIONS[activation], "doweight_stage1" * doweight_stage1
        self.words = "+".join(filter(None, words))

    @classmethod
    def of(cls, module: Any) -> "Experts":
        """What computes the same as a module of `transformers` that holds a layer's experts."""
        if not (activation := activation_of(module)):
            raise ValueError(
                f"CK can't fuse this {type(module).__name__}: it takes gated experts of 16 bits "
                "with SiLU or the exact GELU, and no bias, clamp or norm; use grouped_mm instead"
            )
        return cls(module.gate_up_proj, module.down_proj, activation=activation)

    def forward(self, hidden_states: Any, top_k_index: Any, top_k_weights: Any) -> Any:
        return moe(hidden_states, self, top_k_index, top_k_weights)


def moe(input: Any, experts: Experts, topk_ids: Any, topk_weights: Any) -> Any:
    """For each token, the sum over its experts of weight * down(activation(gate x) * up x).

    An id that names no expert adds nothing. For experts of 8 bits, it quantizes the tokens itself.
    """
    if not isinstance(experts, Experts):
        raise TypeError("moe takes the weights as Experts(gate_up, down), which lays them out once")
    input = _ops.as_autocast(input, input.device.type)
    tokens, ids, weights = (
        each.reshape(math.prod(each.shape[:-1]), each.shape[-1])
        for each in (input, topk_ids, topk_weights)
    )
    tensors = experts.gate_up.view(experts.dtype), experts.down.view(experts.dtype), ids, weights
    scales = [
        None if each is None else each.view(torch.float32)
        for each in (experts.gate_up_scales, experts.down_scales)
    ]
    sizes = experts.model_dim, experts.inter_dim
    return _ops.moe(tokens, *tensors, *scales, *sizes, experts.words).view(input.shape)


def granule_of(dtype: Any, kind_of_scales: str) -> int:
    """The kernels take both widths as padded to a multiple of this."""
    if kind_of_scales.startswith("scale") or dtype in _OCP:
        return 128
    return int(_LOADS_IN_A_STEP * _LOAD_BYTES // dtype.itemsize)


def _kind_of_scales(weights: tuple[Any, Any], scales: tuple[Any, Any]) -> str:
    """Their sizes tell it. Each of `weights` is E x halves x N x K."""
    if [each is None for each in scales] != [weights[0].element_size() > 1] * 2:
        raise ValueError("weights of 8 bits, and no others, need gate_up_scales and down_scales")
    if scales[0] is None:
        return ""
    of_gate_up, of_down = (_kinds_that_fit(*pair) for pair in zip(weights, scales, strict=True))
    if kinds := [kind for kind in of_gate_up if kind in of_down]:
        return kinds[0]
    raise ValueError(
        f"scales of {sizes_of(scales[0])} and {sizes_of(scales[1])} are neither one for each "
        "expert, nor one for each row, nor one for each block of 128 x 128 of gate, up and down"
    )


def _kinds_that_fit(weights: Any, scales: Any) -> list[str]:
    experts, halves, n, k = weights.shape
    blocks = halves * math.ceil(n / _SCALE_BLOCK), math.ceil(k / _SCALE_BLOCK)
    of_an_expert: dict[str, list[tuple[int, ...]]] = {
        "tensorwise": [(), (1,), (1, 1)],
        "rowwise": [(halves * n,), (halves * n, 1)],
        "scale1x128x128": [blocks],
    }
    fitting = (scales.shape[1:] in sizes for sizes in of_an_expert.values())
    return list(itertools.compress(of_an_expert, fitting)) if scales.shape[:1] == (experts,) else []


def _preshuffled(weights: Any, granule: int) -> Any:
    """E x rows x K, padded with zeros. In each 16 rows, the loads of all rows take turns."""
    experts, _, n, k = weights.shape
    bits = weights.view(torch.uint8 if weights.element_size() == 1 else torch.int16)
    padded = nn.functional.pad(bits, (0, -k % granule, 0, -n % granule))
    load = _LOAD_BYTES // weights.element_size()
    blocks = padded.reshape(experts, -1, _ROWS_TOGETHER, padded.shape[-1] // load, load)
    return blocks.transpose(2, 3).contiguous().view(experts, -1, padded.shape[-1])


def _laid_out(scales: Any, kind: str, weights: Any, granule: int) -> Any:
    if scales is None:
        return None
    experts, halves, n, _ = weights.shape
    scales = scales.detach().to(weights.device, torch.float32)
    if kind == "rowwise":
        scales = nn.functional.pad(scales.reshape(experts, halves, n), (0, -n % granule))
    return scales.flatten().clone().view(torch.int32)
