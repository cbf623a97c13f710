"""Tests of the installed package `trainer`. test_training.py runs them under `ck-gen emulate`."""

import copy

import pytest
import torch
import trainer
from torch.nn import functional
from trainer import _conv_gradients, _plans

from tests.torch_package import models

MOST_ERROR = 1.5
"""As a multiple of PyTorch's own."""


@pytest.fixture(autouse=True)
def _start_afresh():
    torch.manual_seed(0)
    trainer.fallbacks.clear()


def gradients(model, images):
    dtype = next(model.parameters()).dtype
    loss = model(images.to(dtype)).double().square().sum()
    return torch.autograd.grad(loss, list(model.parameters()))


def assert_as_exact(results, own, exact):
    for ours, theirs, wanted in zip(results, own, exact, strict=True):
        ratio = ((ours - wanted).norm() / (theirs - wanted).norm()).item()
        print(f"{ratio:.2f} of PyTorch's error")
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert ratio <= MOST_ERROR


def switched(model):
    ours = copy.deepcopy(model)
    assert trainer.switch(ours).left == {}
    return ours


@pytest.mark.parametrize("size", ["small", "whole"])
def test_a_step_has_autograds_gradients(size):
    model, images = models.trained(is_whole=size == "whole")
    with trainer.recording() as choices:
        results = gradients(switched(model), images)
    assert (len(choices), trainer.fallbacks) == (11 if size == "whole" else 8, {})
    assert max(choice.split_k for choice in choices) > 1
    assert size == "small" or all(choice.is_tuned for choice in choices)
    assert_as_exact(results, gradients(model, images), gradients(model.double(), images))


def test_deterministic_algorithms_get_no_split(monkeypatch):
    model, images = models.trained(is_whole=False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    with trainer.recording() as choices:
        gradients(switched(model), images[:2])
    assert ([choice.split_k for choice in choices], trainer.fallbacks) == ([1] * 8, {})


def test_a_gradient_has_a_gradient():
    def second(conv, images, weight):
        images, weight = images.requires_grad_(), weight.requires_grad_()
        loss = conv(images, weight, stride=2).square().sum()
        first = torch.autograd.grad(loss, [images, weight], create_graph=True)
        return torch.autograd.grad(sum(each.sum() for each in first), [images, weight])

    tensors = torch.randn(2, 8, 7, 7).half() / 4, torch.randn(8, 8, 3, 3).half() / 4
    results = second(trainer.conv2d, *tensors)
    exact = second(functional.conv2d, *(each.detach().double() for each in tensors))
    assert trainer.fallbacks == {}
    for ours, wanted in zip(results, exact, strict=True):
        assert (ours - wanted).norm() < 2**-9 * wanted.norm()


@pytest.mark.parametrize(
    ("sides", "settings"),
    [
        ((5, 4), {"stride": (2, 3), "output_padding": (1, 2), "groups": 2}),
        ((5, 4), {"dilation": 3, "output_padding": 2, "padding": 1}),
        ((9,), {"stride": 4}),
    ],
)
def test_a_transposed_convolution_is_pytorchs(sides, settings):
    name, groups = f"conv_transpose{len(sides)}d", settings.get("groups", 1)
    sizes = (2, 16, *sides), (16, 8, *[3] * len(sides)), (8 * groups,)
    tensors = [torch.randint(-2, 3, each).half() for each in sizes]
    expected = getattr(functional, name)(*(each.float() for each in tensors), **settings)
    assert torch.equal(getattr(trainer, name)(*tensors, **settings).float(), expected)
    with pytest.raises(RuntimeError, match="a bias of 1 doesn't fit"):
        getattr(trainer, name)(*tensors[:2], tensors[2][:1], **settings)


def with_gaps(tensor, axis):
    """A channels-last copy with NaNs after each run along that axis, and its memory."""
    sizes = list(tensor.shape)
    sizes[axis] += 8
    memory = torch.full(sizes, torch.nan).half().contiguous(memory_format=torch.channels_last)
    return memory.narrow(axis, 0, tensor.shape[axis]).copy_(tensor), memory


@pytest.mark.parametrize(
    ("op", "member", "axis"),
    [("data", "c", 1), ("data", "b", 1), ("weight", "c", 1), ("weight", "a", 3)],
)
def test_the_strides_that_are_refused_would_be_wrong(op, member, axis, monkeypatch):
    """The package itself copies such tensors, so this sets their strides in its call."""
    grad, images, weight = (
        torch.randint(-2, 3, sizes).half().contiguous(memory_format=torch.channels_last)
        for sizes in [(2, 8, 3, 3), (2, 8, 8, 8), (8, 8, 3, 3)]
    )
    b, like = (weight, images) if op == "data" else (images, weight)
    arguments = grad, b, like.shape[2:], [2, 2], [0, 0], [1, 1], 1, True, False
    expected = getattr(_conv_gradients, f"{op}_of_pytorch")(*arguments)
    problem = next(getattr(_conv_gradients, f"{op}_problems")(like, *arguments))
    memory = {"a": grad, "b": b, "c": torch.full_like(like, torch.nan)}
    views = dict(memory)
    views[member], memory[member] = with_gaps(memory[member], axis)
    getattr(problem.call, member).strides[:5] = 8, *views[member].stride()
    with pytest.raises(trainer.UnservedError, match=r"gaps|evenly spaced"):
        _plans.Plan(problem, like)

    monkeypatch.setenv("CK_GEN_NO_LIMITS", "1")
    _plans.Plan(problem, like).launch(memory["c"], [memory["a"], memory["b"]])
    has_kept_its_gaps = memory["c"].isnan().sum() == memory["c"].numel() - expected.numel()
    assert not (torch.equal(views["c"], expected) and has_kept_its_gaps)


def test_pytorch_computes_what_it_lacks_in_the_type_of_the_forward_pass():
    model, images = models.trained(is_whole=False)
    ours, theirs = switched(model).float(), model.float()
    loss = ours(images.float()).square().sum()
    with torch.autocast("cpu", torch.float16):
        results = torch.autograd.grad(loss, list(ours.parameters()))
    torch.testing.assert_close(results, gradients(theirs, images), rtol=1e-4, atol=1e-3)
    assert any("f32 NHWC conv_bwd_weight" in cause for cause in trainer.fallbacks)


def test_torch_compile_and_jit_trace_take_a_switched_model():
    model, images = models.trained(is_whole=False)
    ours, images = switched(model), images[:2]
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True)
    with trainer.recording() as choices:
        results = gradients(compiled, images)
    assert (len(choices), trainer.fallbacks) == (8, {})
    torch.testing.assert_close(results, gradients(ours, images), rtol=0.01, atol=0.01)
    assert torch.equal(torch.jit.trace(ours, images, check_trace=False)(images), ours(images))
