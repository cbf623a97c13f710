"""A layer of experts as a call of the launcher, which sorts, quantizes and runs both stages."""

import functools
from collections.abc import Iterator
from typing import Any

import torch

from ._library import MoeCall
from ._problems import Problem, require, sizes_of


def moe_output(
    input: Any, gate_up: Any, down: Any, topk_ids: Any, topk_weights: Any, *rest: Any
) -> Any:
    *_, model_dim, _, _ = rest
    require(
        input.dim() == 2 and input.shape[1] == model_dim,
        lambda: f"the experts take tokens of {model_dim}, not {sizes_of(input)}",
    )
    require(
        not topk_ids.is_floating_point(),
        lambda: f"topk_ids must be integers, not {topk_ids.dtype}; topk_weights come after them",
    )
    require(
        topk_ids.dim() == 2
        and topk_ids.shape == topk_weights.shape
        and topk_ids.shape[0] == input.shape[0],
        lambda: (
            f"topk_ids and topk_weights must both have a row for each of "
            f"{input.shape[0]} tokens, but they are {sizes_of(topk_ids)} and "
            f"{sizes_of(topk_weights)}"
        ),
    )
    require(
        input.dtype == gate_up.dtype or (gate_up.element_size() == 1 < input.element_size()),
        lambda: f"experts of {gate_up.dtype} can't take tokens of {input.dtype}",
    )
    return input.new_empty(input.shape)


def moe_problems(
    output: Any, input: Any, gate_up: Any, down: Any, topk_ids: Any, topk_weights: Any, *rest: Any
) -> Iterator[Problem]:
    """One scale for each expert also serves as that of each of its rows."""
    *scales, model_dim, inter_dim, words = rest
    for own in dict.fromkeys([words, words.replace("tensorwise", "rowwise")]):
        call = MoeCall(tokens=len(input), model_dim=model_dim, inter_dim=inter_dim)
        call.experts, call.topk = len(gate_up), topk_ids.shape[1]
        problem = Problem(call, "rcr", None)
        if input.stride(1) == 1 and input.stride(0) >= model_dim:
            call.a.ld = input.stride(0)
            problem.add(call.a)
        else:
            problem.add(call.a, torch.Tensor.contiguous)
        _add_as(problem, call.b, gate_up, gate_up.dtype)
        _add_as(problem, call.down, down, down.dtype)
        is_ready = topk_ids.dtype == torch.int32 and topk_ids.is_contiguous()
        problem.add(call.topk_ids, None if is_ready else _as_int32)
        _add_as(problem, call.topk_weights, topk_weights, torch.float32)
        for member, given, weights in zip(
            (call.b_scales, call.down_scales), scales, (gate_up, down), strict=True
        ):
            if own != words:
                rows = weights.shape[1]
                problem.add(member, functools.partial(torch.repeat_interleave, repeats=rows))
            elif given is not None:
                _add_as(problem, member, given, torch.float32)
        problem.set_dtype((gate_up, down, output), own)
        yield problem


def _as_int32(ids: Any) -> Any:
    """An id that is too large for that still names no expert."""
    return (ids.clamp(-1, 2**31 - 1) if ids.element_size() > 4 else ids).int().contiguous()


def _add_as(problem: Problem, member: Any, tensor: Any, dtype: Any) -> None:
    is_ready = tensor.dtype == dtype and tensor.is_contiguous()
    problem.add(member, None if is_ready else lambda each: each.to(dtype).contiguous())
