"""The shapes of a training step, against the operators that PyTorch really runs on the CPU."""

import dataclasses
from collections import Counter

import pytest

import ck_gen
from ck_gen import CkGenError, ConvBwdDataShape, ConvBwdWeightShape, ConvShape, GemmShape

pytestmark = pytest.mark.toolchain


@pytest.fixture
def torch():
    import torch

    return torch


def cnn(torch):
    nn = torch.nn
    layers = nn.Conv2d(3, 8, 3, stride=2), nn.ConvTranspose2d(8, 4, 2, stride=2), nn.Flatten()
    images = torch.zeros(2, 3, 9, 9).to(memory_format=torch.channels_last)
    return nn.Sequential(*layers, nn.Linear(256, 10)), images


def test_each_layer_gets_the_gradients_that_autograd_needs(torch):
    first = {"n": 2, "c": 3, "k": 8, "image": (9, 9), "filter": 3, "stride": 2}
    second = {"n": 2, "c": 4, "k": 8, "image": (8, 8), "filter": 2, "stride": 2}
    with torch.autocast("cpu", torch.bfloat16):
        shapes = ck_gen.training_shapes_of(*cnn(torch))
    assert shapes == [
        *(ConvShape(**first), ConvBwdDataShape(**second), GemmShape(2, 10, 256)),
        *(GemmShape(2, 256, 10), GemmShape(10, 256, 2)),
        *(ConvShape(**second), ConvBwdWeightShape(**second), ConvBwdWeightShape(**first)),
    ]
    assert {shape.dtype for shape in shapes} == {"bf16", "bf16+bias"}
    assert {shape.layout for shape in shapes} == {"NHWGC/GKYXC/NHWGK", "rcr", "rrr", "crr"}


def test_a_transformer_has_the_products_of_a_real_step(torch, caplog):
    model, x = torch.nn.TransformerEncoderLayer(64, 4, 96, dropout=0), torch.zeros(10, 2, 64)
    model.linear1.weight.requires_grad_(False)
    with torch.profiler.profile(record_shapes=True) as profile:
        model(x).square().sum().backward()
    ran = Counter()
    for event in profile.events():
        if event.name in ("aten::mm", "aten::addmm"):
            (m, k), (_, n) = event.input_shapes[event.name == "aten::addmm" :][:2]
            ran[GemmShape(m, n, k)] += 1
    listed = Counter()
    with torch.inference_mode():
        for shape in ck_gen.training_shapes_of(model, x):
            listed[shape] += shape.calls
    assert listed == ran
    assert "skipped 1 call: fused attention" in caplog.text


def test_the_model_may_call_backward_itself_or_return_a_dataclass(torch):
    model, images = cnn(torch)
    result = dataclasses.make_dataclass("Result", ["logits"])

    class Wrapper(torch.nn.Module):
        def __init__(self, finish):
            super().__init__()
            self.model, self.finish = model, finish

        def forward(self, x):
            return self.finish(self.model(x))

    step, expected = Wrapper(lambda y: y.square().sum().backward()), cnn(torch)
    expected = ck_gen.training_shapes_of(*expected)
    assert ck_gen.shapes_of(step, images) == expected
    assert ck_gen.training_shapes_of(step, images) == expected
    assert ck_gen.training_shapes_of(Wrapper(result), images) == expected
    with pytest.raises(CkGenError, match="nothing would be trained"):
        ck_gen.training_shapes_of(model.requires_grad_(False), images)
