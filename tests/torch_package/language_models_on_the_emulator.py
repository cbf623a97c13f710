"""Tests of the installed package `llm`. test_language_models.py runs them on a gfx950 emulator."""

import copy

import llm
import pytest
import torch
from llm._experts import granule_of
from torch.nn import functional

import ck_gen
from tests.torch_package.language_models import (
    GroupedLinear,
    MixtralLayer,
    PlainExperts,
    quantized,
    random_mx,
)

BF16, FP8, FP4 = torch.bfloat16, torch.float8_e4m3fn, torch.float4_e2m1fn_x2
MOST_ERROR = 1.2
"""As a multiple of PyTorch's own."""


@pytest.fixture(autouse=True)
def _start_afresh():
    torch.manual_seed(0)
    llm.fallbacks.clear()


def assert_as_exact(result, own, exact):
    assert (result.shape, result.dtype) == (own.shape, own.dtype)
    ours, theirs = ((each.double() - exact).norm() / exact.norm() for each in (result, own))
    print(f"relative error {ours:.2e}, and PyTorch's {theirs:.2e}")
    assert ours <= MOST_ERROR * theirs < 0.1


def routed(tokens, experts, topk):
    return torch.rand(tokens, experts).topk(topk).indices, torch.rand(tokens, topk)


def fused(plain):
    return llm.Experts.of(plain)


def assert_matches(plain, experts, tokens, ids, weights, **options):
    with torch.no_grad():
        exact_options = {"weighs_input": options.get("weighs_input", False)}
        exact = copy.deepcopy(plain).double()(tokens.double(), ids, weights, **exact_options)
        own = plain(tokens.to(plain.down_proj.dtype), ids, weights, **options).to(tokens.dtype)
        assert_as_exact(llm.moe(tokens, experts, ids, weights), own, exact)


def assert_quantized_matches(dtype, rows, columns, sizes, *, rows_of_tokens=1, **options):
    """The reference multiplies the same quantized values in f32."""
    count, model_dim, inter_dim, experts, topk = sizes
    act_fn = getattr(functional, options.get("activation", "silu"))
    plain = PlainExperts(model_dim, inter_dim, experts, act_fn)
    halves = plain.gate_up_proj.unflatten(1, (2, -1)) if rows else plain.gate_up_proj[:, None]
    gate_up, of_gate_up, exact = (x.flatten(1, 2) for x in quantized(halves, dtype, rows, columns))
    down, of_down, plain.down_proj.data = quantized(plain.down_proj, dtype, rows, columns)
    plain.gate_up_proj.data = exact
    module = llm.Experts(gate_up, down, of_gate_up, of_down, **options)
    assert_matches(
        plain,
        module.to(BF16, memory_format=torch.channels_last),  # as with the rest of its model
        torch.randn(count, model_dim).to(BF16),
        *routed(count, experts, topk),
        rounded=lambda each: quantized(each.to(BF16), dtype, rows_of_tokens, columns)[2],
        weighs_input=options.get("doweight_stage1", False),
    )


def test_a_mixtral_layer_in_bf16():
    layer, tokens = MixtralLayer().to(BF16), torch.randn(21, 128).to(BF16)
    plain, layer.experts = layer.experts, fused(layer.experts)
    with torch.no_grad(), llm.recording() as choices:
        assert_matches(plain, layer.experts, tokens, *layer.route(tokens))
        assert torch.equal(layer(tokens), llm.moe(tokens, layer.experts, *layer.route(tokens)))
    assert len(choices[0].id.split("+")) == 2


def test_a_mixtral_layer_in_fp8():
    assert_quantized_matches(FP8, 1, None, (21, 128, 192, 4, 2))


def test_one_scale_for_each_expert_runs_on_row_wise_kernels():
    assert_quantized_matches(FP8, 0, None, (3, 128, 192, 4, 2))


def test_odd_widths_gaps_many_experts_for_a_token_and_ids_of_none():
    plain = PlainExperts(75, 50, 9).to(BF16)
    ids, weights = routed(19, 9, 8)
    ids[0], ids[1, 0], ids[2, 3] = -1, 9, 2**32 + 1
    tokens = torch.randn(19, 90).to(BF16)[:, :75]
    assert_matches(plain, fused(plain), tokens, ids, weights)
    assert not llm.moe(tokens, fused(plain), ids, weights)[0].any()


def test_a_gpu_may_hold_fewer_experts_than_a_token_takes():
    plain, (ids, weights) = PlainExperts(64, 64, 1).to(BF16), routed(20, 4, 2)
    tokens = torch.randn(20, 64).to(BF16)
    assert_matches(plain, fused(plain), tokens, ids.where(ids == 0, -1), weights)


def test_a_nan_stays_in_its_token():
    plain = PlainExperts(128, 128, 2)
    (gate_up, of_gate_up, _), (down, of_down, _) = (quantized(x, FP8) for x in plain.parameters())
    tokens = torch.randn(3, 128).to(BF16)
    tokens[0], tokens[1, 5] = 0, torch.nan
    result = llm.Experts(gate_up, down, of_gate_up, of_down)(tokens, *routed(3, 2, 1))
    assert result.isnan().all(1).tolist() == result.isnan().any(1).tolist() == [False, True, False]


def test_wrong_arguments_of_moe_are_named():
    plain = PlainExperts(64, 32, 4).to(BF16)
    experts, tokens, (ids, weights) = fused(plain), torch.randn(3, 64).to(BF16), routed(3, 4, 2)
    for call, cause in [
        (lambda: llm.moe(tokens, plain.gate_up_proj, ids, weights), "Experts"),
        (lambda: llm.Experts(plain.down_proj, plain.gate_up_proj), "E x 2I x H"),
        (lambda: llm.Experts(*(x.to(FP8) for x in plain.parameters())), "need gate_up_scales"),
        (lambda: fused(PlainExperts(64, 32, 4, functional.relu).to(BF16)), "can't fuse"),
        (lambda: experts(tokens[:, :32], ids, weights), "tokens of 64, not 3x32"),
        (lambda: experts(tokens, weights, ids), "must be integers"),
        (lambda: experts(tokens.half(), ids, weights), "can't take tokens of torch.float16"),
        (
            lambda: fused(copy.deepcopy(plain).half())(tokens.half(), ids, weights),
            "instance of f16",
        ),
    ]:
        with pytest.raises((TypeError, ValueError, RuntimeError), match=cause):
            call()
    assert experts(tokens[:0], ids[:0], weights[:0]).shape == (0, 64)
    assert fused(PlainExperts(64, 32, 4, functional.gelu).to(BF16)).words == "geglu"
    with torch.autocast("cpu", BF16):
        by_name = experts(hidden_states=tokens.float(), top_k_index=ids, top_k_weights=weights)
    assert torch.equal(by_name, experts(tokens, ids, weights))


def test_experts_load_only_the_state_of_their_own_type():
    saved, same, other = (fused(PlainExperts(64, 32, 4).to(x)) for x in (BF16, BF16, torch.half))
    same.load_state_dict(saved.state_dict())
    assert torch.equal(same.down, saved.down)
    with pytest.raises(RuntimeError, match="in_bf16"):
        other.load_state_dict(saved.state_dict())


def test_torch_compile_traces_experts_whole():
    experts = fused(PlainExperts(64, 64, 4).to(BF16))
    compiled = torch.compile(experts, backend="aot_eager", fullgraph=True, dynamic=True)
    arguments = torch.randn(5, 64).to(BF16), *routed(5, 4, 2)
    assert torch.equal(compiled(*arguments), experts(*arguments))


def assert_mx_matches(dtype, m, n, k, *, lays_out=False):
    (a, of_a, exact_a), (b, of_b, exact_b) = random_mx(m, k, dtype), random_mx(n, k, dtype)
    if lays_out:
        b, of_b = llm.preshuffle(b), llm.preshuffle_scales(of_b)
    result = llm.scaled_mm(a, b.t(), of_a, of_b, out_dtype=BF16, preshuffled=lays_out)
    assert_as_exact(result, (exact_a.float() @ exact_b.float().t()).to(BF16), exact_a @ exact_b.t())


def test_an_mxfp4_linear_layer():
    assert_mx_matches(FP4, 21, 96, 512)
    (a, of_a, _), (b, of_b, _) = random_mx(3, 256, FP4), random_mx(32, 256, FP4)
    plain = llm.scaled_mm(a, b.t(), of_a, of_b, out_dtype=BF16)
    laid_out, bias = llm.preshuffle_scales(of_b), torch.ones(32)
    assert torch.equal(llm.scaled_mm(a, b.t(), of_a, laid_out, bias, out_dtype=BF16), plain + 1)
    with pytest.raises(llm.UnservedError, match="multiples of 256, not 128"):
        llm.scaled_mm(a[:, :64], b[:, :64].t(), of_a[:, :4], of_b[:, :4], out_dtype=BF16)


def test_mx_refuses_what_it_would_misread():
    (a, of_a, _), (b, of_b, _) = random_mx(3, 1024, FP4), random_mx(32, 1024, FP4)
    with pytest.raises(llm.UnservedError, match="32x32 and row-major"):
        llm.scaled_mm(a, b.t(), of_a, of_b.t(), out_dtype=BF16)
    with pytest.raises(llm.UnservedError, match="apply Relu after"):
        llm.scaled_mm(a, b.t(), of_a, of_b, torch.ones(32), out_dtype=BF16, epilogue="Relu")


@pytest.mark.parametrize(
    ("dtype", "types"),
    [(BF16, "bf16"), (torch.int8, "i8/i8/bf16+rowwise"), (FP8, "f8/f8/bf16+rowwise")]
    + [(torch.float8_e4m3fnuz, f"f8/f8/bf16+{kind}") for kind in ("rowwise", "scale1x128x128")],
)
def test_experts_are_padded_as_far_as_the_kernels_read(dtype, types):
    arch = "gfx950" if dtype == FP8 else "gfx942"
    kernel = ck_gen.derive(
        arch=arch, op="moe", dtype=f"{types}+stage1", layout="rcr", tile="32x128"
    )
    assert granule_of(dtype, types.partition("+")[2]) == kernel.granule()


def step(layer, rows, offsets, **options):
    rows = rows.detach().requires_grad_()
    output = layer(rows, offsets, **options)
    return output, *torch.autograd.grad(output, (rows, layer.weight), output.detach().sin())


def assert_grouped_step_matches():
    layer, rows = GroupedLinear().to(BF16), torch.randn(70, 64).to(BF16)
    offsets = torch.tensor([9, 9, 70, 70], dtype=torch.int32)
    ours, own = step(layer, rows, offsets, grouped_mm=llm.grouped_mm), step(layer, rows, offsets)
    for result, expected in zip(ours, own, strict=True):
        torch.testing.assert_close(result, expected, rtol=0.02, atol=0.1)


def test_grouped_mm_is_pytorchs_with_empty_groups():
    assert_grouped_step_matches()


def test_wide_grouped_mm_has_gradients_of_its_own():
    assert_grouped_step_matches()
    assert not llm.fallbacks


def test_wide_grouped_mm_along_n():
    left, right = torch.randn(3, 16, 64).to(BF16), torch.randn(40, 64).to(BF16).t()
    offsets = torch.tensor([8, 8, 40], dtype=torch.int32)
    own = torch._grouped_mm(left, right, offsets)
    torch.testing.assert_close(llm.grouped_mm(left, right, offsets), own, rtol=0.01, atol=0.01)


def test_wide_block_scales_with_a_width_to_pad():
    assert_quantized_matches(FP8, 128, 128, (18, 256, 192, 6, 3))


def test_wide_int8_with_gelu_and_weights_on_the_input():
    options = {"activation": "gelu", "doweight_stage1": True}
    assert_quantized_matches(torch.int8, 1, None, (9, 100, 64, 4, 1), **options)


def test_wide_more_rows_than_one_launch_takes():
    """Only a few of them have an expert."""
    plain, (ids, weights) = PlainExperts(32, 32, 128).to(BF16), routed(4200, 128, 127)
    tokens, some = torch.randn(4200, 32).to(BF16), [0, 4126, 4127, 4128, 4199]
    few = torch.full_like(ids, -1)
    few[some, :3] = ids[some, :3]
    with torch.no_grad(), llm.recording() as choices:
        result = llm.moe(tokens, fused(plain), few, weights)
        own = plain(tokens[some], few[some], weights[some])
    assert choices[0].pieces == 2 and result.any(1).nonzero().flatten().tolist() == some
    torch.testing.assert_close(result[some], own, rtol=0.03, atol=0.01)


def test_wide_mx_in_fp8_and_with_preshuffled_weights():
    assert_mx_matches(FP8, 5, 64, 256)
    assert_mx_matches(FP4, 33, 128, 768, lays_out=True)
