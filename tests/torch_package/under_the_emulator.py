"""Tests of the installed package `toy`. test_package.py runs them under `ck-gen emulate`."""

import copy
import functools
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import torch
import toy
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional

import ck_gen
from tests.torch_package import models

BF16, LAST = torch.bfloat16, torch.channels_last
MOST_ERROR = 1.5
"""As a multiple of PyTorch's own."""


@pytest.fixture(autouse=True)
def _start_afresh():
    torch.manual_seed(0)
    toy.fallbacks.clear()


def random(*sizes, dtype=BF16):
    return torch.randn(sizes).to(dtype)


def error(result, exact):
    return (result.double() - exact).norm().item()


def in_f64(arguments):
    return [each.double() if torch.is_tensor(each) else each for each in arguments]


def assert_as_exact_as(ours, theirs, *arguments):
    result, own = ours(*arguments), theirs(*arguments)
    assert (result.shape, result.dtype) == (own.shape, own.dtype)
    exact = theirs(*in_f64(arguments))
    assert error(result, exact) <= MOST_ERROR * error(own, exact)


def of_pytorch(name):
    others = {"linear": functional.linear, "scaled_mm": models.dequantizing_mm}
    return others.get(name) or getattr(torch, name)


def using(model, **functions):
    model = copy.deepcopy(model)
    for layer in model.modules():
        vars(layer).update({name: f for name, f in functions.items() if hasattr(layer, name)})
    return model


@pytest.mark.parametrize(("name", "calls"), [("bf16", 6), ("fp8", 6), ("cnn", 3)])
def test_a_model_is_as_exact_as_with_pytorch(name, calls):
    model, x = models.examples()[name]
    theirs = using(model, scaled_mm=models.dequantizing_mm)
    ours = using(model, bmm=toy.bmm, scaled_mm=toy.scaled_mm)
    toy.switch(ours)
    with torch.no_grad(), toy.recording() as choices:
        result, own, exact = ours(x), theirs(x), theirs.double()(x.double())
    assert (len(choices), toy.fallbacks) == (calls, {})
    assert all(choice.is_tuned for choice in choices)
    print(f"{name}: {error(result, exact) / error(own, exact):.2f} of PyTorch's error")
    assert error(result, exact) <= MOST_ERROR * error(own, exact)


def test_a_skinny_layer_is_split_and_still_exact_and_repeatable():
    arguments = random(16, 8192), random(128, 8192), random(128)
    with toy.recording() as choices:
        assert_as_exact_as(toy.linear, functional.linear, *arguments)
    assert choices[0].parts > 1
    assert torch.equal(toy.linear(*arguments), toy.linear(*arguments))


def test_an_epilogue_is_fused():
    fused = functools.partial(toy.linear, epilogue="Relu")
    arguments = random(32, 128), random(128, 128), random(128)
    assert_as_exact_as(fused, lambda *each: functional.linear(*each).relu(), *arguments)


def images(*sizes):
    return random(*sizes).to(memory_format=LAST if len(sizes) == 4 else torch.channels_last_3d)


def samples():
    (a, of_a), (b, of_b) = models.quantized(random(16, 128)), models.quantized(random(32, 128))
    return {
        "linear": (random(2, 4, 64), random(16, 64), random(16)),
        "mm": (random(8, 64), random(16, 64).t()),
        "bmm": (random(2, 8, 64), random(2, 64, 16)),
        "scaled_mm": (a, b.t(), of_a, of_b.t(), random(32), BF16),
        "conv1d": (random(2, 8, 12), random(8, 8, 3), None, [1], [1], [1], 1),
        "conv2d": (images(1, 8, 6, 6), random(8, 8, 3, 3), random(8), [1, 2], [1, 0], [1, 1], 1),
        "conv3d": (images(1, 8, 4, 4, 4), random(8, 8, 3, 3, 3), None, *[[1, 1, 1]] * 3, 1),
    }


@pytest.mark.parametrize("name", samples())
def test_opcheck(name, monkeypatch):
    allclose = torch.allclose  # opcheck calls it on the inputs, but it takes no fp8
    monkeypatch.setattr(
        torch, "allclose", lambda a, b, **more: allclose(a.float(), b.float(), **more)
    )
    arguments = samples()[name]
    if name != "scaled_mm":
        assert_as_exact_as(getattr(toy, name), of_pytorch(name), *arguments)
        arguments = [x.requires_grad_() if torch.is_tensor(x) else x for x in arguments]
    results = torch.library.opcheck(getattr(torch.ops.toy, name).default, arguments)
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", ["bf16", "cnn"])
def test_gradients_are_pytorchs(name):
    theirs, x = models.examples()[name]
    ours, exact = using(theirs, bmm=toy.bmm), copy.deepcopy(theirs).double()
    toy.switch(ours)

    def gradient(model):
        model(x.to(next(model.parameters()).dtype)).square().sum().backward()
        return torch.cat([each.grad.flatten() for each in model.parameters()])

    wanted = gradient(exact)
    assert error(gradient(ours), wanted) <= MOST_ERROR * error(gradient(theirs), wanted)


def test_a_derivative_that_it_lacks_is_an_error():
    x, weight, bias = random(32, 128), random(128, 128), random(128)
    with pytest.raises(RuntimeError, match="no gradient with scales, an epilogue"):
        toy.linear(x, weight, bias.requires_grad_(), epilogue="Relu").sum().backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        toy.mm(forward_ad.make_dual(x, x), weight.t())


def test_torch_compile_traces_a_switched_model_for_any_batch():
    model, x = models.examples()["cnn"]
    toy.switch(model)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for batch in (x, torch.cat([x, x, -x]).contiguous(memory_format=LAST)):
        with torch.no_grad(), toy.recording() as choices:
            result = compiled(batch)
        assert len(choices) == 3
        torch.testing.assert_close(result, model(batch), rtol=0.02, atol=0.01)


def test_mm_competes_in_max_autotune():
    toy.compete_in_max_autotune()
    a, b = random(32, 128), random(128, 128).t()
    with toy.recording() as choices, torch._inductor.config.patch(force_disable_caches=True):
        result = torch.compile(torch.mm, mode="max-autotune")(a, b)
    assert choices and toy.fallbacks == {}
    torch.testing.assert_close(result, a @ b)


def test_it_doesnt_compete_with_a_type_that_it_lacks():
    toy.compete_in_max_autotune()
    a = random(32, 32, dtype=torch.float16)
    with torch._inductor.config.patch(force_disable_caches=True):
        torch.testing.assert_close(torch.compile(torch.mm, mode="max-autotune")(a, a), a @ a)
    assert toy.fallbacks == {}


def test_a_switched_model_keeps_its_shapes_and_one_without_weights_is_left():
    model, x = models.examples()["cnn"]
    before = ck_gen.shapes_of(model, x)
    toy.switch(model)
    assert ck_gen.shapes_of(model, x) == before
    assert "on the meta device" in str(toy.switch(nn.Linear(8, 8, device="meta")))


def test_autocast_is_followed():
    layer = nn.Linear(128, 128)
    with torch.autocast("cpu", BF16), toy.recording() as choices:
        assert toy.switch(layer).layers == ["Linear"]
        assert layer(torch.randn(32, 128)).dtype == BF16
    assert len(choices) == 1


def test_switch_leaves_the_unserved_to_pytorch_and_counts_both():
    model = nn.Sequential(
        nn.Linear(64, 64).bfloat16(), nn.Linear(64, 64), nn.ConvTranspose1d(1, 1, 1)
    )
    weights = copy.deepcopy(model.state_dict())
    switched = toy.switch(model)
    assert str(switched).startswith(
        "1 switched, 2 left to PyTorch\n  1: toy has no instance of f32"
    )
    assert "conv_bwd_data for gfx942" in switched.left["2"]
    torch.testing.assert_close(model.state_dict(), weights)

    x = torch.randn(4, 64)
    layer = model[0].float()
    torch.testing.assert_close(layer(x), functional.linear(x, layer.weight, layer.bias))
    assert list(toy.fallbacks.values()) == [1]
    with pytest.raises(toy.UnservedError, match=r"no instance of f32\+bias rcr for gfx942"):
        toy.linear(x, layer.weight, layer.bias)


def test_a_padding_mask_makes_nested_tensors_which_pytorch_takes():
    layer = nn.TransformerEncoderLayer(64, 2, 128, batch_first=True)
    model = nn.TransformerEncoder(layer, 1).bfloat16().eval()
    x, mask = random(2, 8, 64), torch.arange(8) >= torch.tensor([[8], [5]])
    with torch.no_grad():
        before = model(x, src_key_padding_mask=mask)
        assert len(toy.switch(model).layers) == 2
        torch.testing.assert_close(
            model(x, src_key_padding_mask=mask), before, rtol=0.05, atol=0.05
        )


def test_threads_share_it():
    calls = [(random(32, 128), random(128, 128), random(128)) for _ in range(12)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda each: toy.linear(*each), calls))
    assert all(map(torch.equal, results, (toy.linear(*each) for each in calls)))


def test_out_is_written():
    a, b, out = random(32, 128), random(128, 128).t(), random(128, 32).t()
    assert toy.mm(a, b, out=out) is out
    assert torch.equal(out, toy.mm(a, b))


def misaligned(sizes):
    return random(torch.Size(sizes).numel() + 1)[1:].view(sizes)


FORMS = {
    "plain": lambda sizes: random(*sizes),
    "transposed": lambda sizes: random(*sizes[::-1]).permute(*reversed(range(len(sizes)))),
    "channels last": lambda sizes: images(*sizes) if len(sizes) == 4 else random(*sizes),
    "sliced": lambda sizes: random(*(n + 8 for n in sizes))[tuple(slice(8, None) for _ in sizes)],
    "oddly sliced": lambda sizes: random(*(n + 3 for n in sizes))[
        tuple(slice(1, -2) for _ in sizes)
    ],
    "strided": lambda sizes: random(*sizes, 2)[..., 0],
    "broadcast": lambda sizes: random(1, *sizes[1:]).expand(sizes),
    "constant": lambda sizes: random().expand(sizes),
    "misaligned": misaligned,
    "negated lazily": lambda sizes: random(*sizes)._neg_view(),
    "of another type": lambda sizes: random(*sizes, dtype=torch.float16),
}


def arguments_for(name, m, n, k, choose):
    def tensor(*sizes):
        return FORMS[choose(["plain", "channels last"] * 3 + list(FORMS))](sizes)

    if name == "scaled_mm":
        a, b = tensor(m, k).to(models.FP8), tensor(n, k).to(models.FP8).t()
        return a, b, tensor(m, 1).float(), tensor(1, n).float(), tensor(n)
    if name == "conv2d":
        stride, padding, dilation, groups = (choose([1, 2]) for _ in range(4))
        channels, filters = min(k, 8), min(n, 16) * groups
        tensors = tensor(min(m, 2), channels * groups, 6, 5), tensor(filters, channels, 3, 2)
        return *tensors, tensor(filters), stride, padding, dilation, groups
    if name == "linear":
        return tensor(2, m, k), tensor(n, k), tensor(n)
    batch = [2] if name == "bmm" else []
    return tensor(*batch, m, k), choose([tensor(*batch, k, n), tensor(*batch, n, k).mT])


@pytest.mark.parametrize("name", ["linear", "mm", "bmm", "conv2d", "scaled_mm"])
def test_any_call_is_right_or_a_clear_error(name):
    ours, theirs = getattr(toy, name), of_pytorch(name)
    if name == "scaled_mm":
        ours = functools.partial(ours, out_dtype=BF16)
    choose, served = Random(0).choice, 0
    for _ in range(150):
        sizes = [choose([16, 32, 64, 64, 128, 128, 1, 7, 0]) for _ in "mnk"]
        arguments = arguments_for(name, *sizes, choose)
        try:
            result = ours(*arguments)
        except toy.UnservedError as refusal:
            # How a tensor lies in memory is never the cause.
            types = {each.dtype for each in filter(torch.is_tensor, arguments)}
            assert min(sizes) < 16 or torch.float16 in types, refusal
            assert "no instance" in str(refusal)
            continue
        if result.numel():
            served += 1
            exact = theirs(*in_f64(arguments))
            torch.testing.assert_close(result.double(), exact, rtol=2**-7, atol=1e-4)
    print(f"{name}: {served} of 150 calls were served")
    assert served >= 15
