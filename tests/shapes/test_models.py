import threading

import pytest

import ck_gen
from ck_gen import CkGenError, ConvShape, GemmShape

pytestmark = pytest.mark.toolchain


def described(shapes):
    return [(shape, shape.dtype, shape.layout, shape.calls) for shape in shapes]


def test_a_transformer_that_has_no_weights(caplog):
    import torch

    with torch.device("meta"):
        layer = torch.nn.TransformerEncoderLayer(8192, 64, 28672, batch_first=True)
        model = torch.nn.TransformerEncoder(layer, 3).bfloat16().eval()
    shapes = ck_gen.shapes_of(model, torch.empty(2, 8, 8192, dtype=torch.bfloat16))
    sizes = [(24576, 8192), (8192, 8192), (28672, 8192), (8192, 28672)]
    types = ["bf16", *["bf16+bias"] * 3]  # PyTorch adds the first bias in a kernel of its own
    assert described(shapes) == [
        (GemmShape(16, n, k), dtype, "rcr", 3) for (n, k), dtype in zip(sizes, types, strict=True)
    ]
    assert "skipped 3 calls: fused attention" in caplog.text


@pytest.mark.parametrize("trainable", [True, False])
@pytest.mark.parametrize("transposed", [True, False])
def test_a_batch_is_folded_into_m_where_pytorch_folds_it(trainable, transposed):
    import torch

    model = torch.nn.Linear(32, 64, bias=False).requires_grad_(trainable)
    tokens = torch.zeros(8, 2, 32).transpose(0, 1) if transposed else torch.zeros(2, 8, 32)
    with torch.inference_mode(), torch.profiler.profile(record_shapes=True) as profile:
        model(tokens)
    (call,) = [event for event in profile.events() if event.name.endswith("mm")]
    (shape,) = ck_gen.shapes_of(model, tokens)
    assert [shape.batch, shape.m, shape.k] == [1, *call.input_shapes[0]][-3:]


def test_a_model_may_take_views_of_its_weights():
    import torch

    class Viewing(torch.nn.Linear):
        def forward(self, x):
            return x @ self.weight[:48].t() + self.bias[:48].reshape(1, -1).expand(len(x), -1)

    assert ck_gen.shapes_of(Viewing(32, 64), torch.zeros(8, 32)) == [GemmShape(8, 48, 32)]


def test_plain_experts_are_one_fused_layer_and_any_others_are_not(caplog):
    import torch

    from tests.torch_package.language_models import MixtralLayer

    layer, tokens = MixtralLayer().bfloat16(), torch.zeros(21, 128).bfloat16()
    fused = ck_gen.MoeShape(21, 128, 192, 4, 2)
    assert described(ck_gen.shapes_of(layer, tokens)) == [(fused, "bf16", "rcr", 1)]
    layer.experts.act_fn = torch.nn.GELU()
    assert described(ck_gen.shapes_of(layer, tokens)) == [(fused, "bf16+geglu", "rcr", 1)]
    layer.experts.act_fn = torch.nn.SiLU(inplace=True)
    assert ck_gen.shapes_of(layer, tokens) == [fused]
    for layer.experts.act_fn in (torch.nn.GELU("tanh"), torch.nn.PReLU().bfloat16()):
        assert fused not in ck_gen.shapes_of(layer, tokens)
    layer.experts.act_fn, layer.experts.has_bias = torch.nn.SiLU(), True
    assert fused not in ck_gen.shapes_of(layer, tokens)


def test_experts_are_fused_only_if_they_are_given_their_routing():
    import torch

    from tests.torch_package.language_models import PlainExperts

    class SelfRouting(PlainExperts):
        def forward(self, tokens):
            return tokens @ self.gate_up_proj[0].t()

    class ByName(torch.nn.Sequential):
        def forward(self, tokens):
            ids = tokens.new_zeros(5, 2, dtype=torch.long)
            return self[0](weights=ids.float(), ids=ids, tokens=tokens)

    tokens = torch.zeros(5, 64).bfloat16()
    plain, other = (kind(64, 32, 4).bfloat16() for kind in (PlainExperts, SelfRouting))
    assert ck_gen.shapes_of(ByName(plain), tokens) == [ck_gen.MoeShape(5, 64, 32, 4, 2)]
    assert ck_gen.shapes_of(other, tokens) == [ck_gen.GemmShape(5, 64, 64)]


def test_a_grouped_gemm_has_one_for_each_gradient():
    import torch

    from tests.torch_package.language_models import GroupedLinear

    inputs = torch.zeros(70, 64).bfloat16().requires_grad_(), torch.zeros(4, dtype=torch.int32)
    shapes = ck_gen.training_shapes_of(GroupedLinear().bfloat16(), *inputs)
    assert sorted(shape.label for shape in shapes) == [
        "grouped_gemm 48x64x70 k_groups=4 bf16 crr",
        "grouped_gemm 70x48x64 m_groups=4 bf16 rcr",
        "grouped_gemm 70x64x48 m_groups=4 bf16 rrr",
    ]
    in_f32 = ck_gen.training_shapes_of(GroupedLinear(), inputs[0].float(), inputs[1])
    assert in_f32 == shapes and {shape.dtype for shape in in_f32} == {"f32"}


def test_convolutions_keep_their_groups_and_layout():
    import torch
    from torch import nn

    model = nn.Sequential(
        nn.Conv2d(3, 32, (5, 3), stride=(2, 1), padding=(2, 1)),
        nn.BatchNorm2d(32),
        nn.Conv2d(32, 64, 1, groups=4),
        nn.ConvTranspose2d(64, 8, 2),
        nn.Flatten(2),
        nn.Conv1d(8, 8, 3, dilation=2),
    ).half()
    images = torch.empty(2, 3, 16, 8, dtype=torch.half)
    layers = [
        ConvShape(n=2, c=3, k=32, image=(16, 8), filter=(5, 3), stride=(2, 1), pad=(2, 1)),
        ConvShape(n=2, c=8, k=16, groups=4, image=(8, 8), filter=1),
        ConvShape(n=2, c=8, k=8, image=(1, 81), filter=(1, 3), dilation=(1, 2)),
    ]
    first = "NGCHW/GKCYX/NGKHW"
    expected = [(shape, "f16+bias", first, 1) for shape in layers]
    transposed = ck_gen.ConvBwdDataShape(n=2, c=8, k=64, image=(9, 9), filter=2)
    expected.insert(2, (transposed, "f16", first, 1))
    assert described(ck_gen.shapes_of(model, images)) == expected
    assert model[1].num_batches_tracked == 0 and model[0].weight.device.type == "cpu"

    last = ck_gen.shapes_of(model[:3], images.contiguous(memory_format=torch.channels_last))
    assert {shape.layout for shape in last} == {"NHWGC/GKYXC/NHWGK"}
    with pytest.raises(CkGenError, match="doesn't run on these inputs"):
        ck_gen.shapes_of(model, images[0, 0])


def test_batched_products_have_their_layouts():
    import torch

    class Attention(torch.nn.Module):
        def forward(self, q, k, *, v):
            return (q @ k.mT) @ v

    q, k = torch.empty(2, 3, 16, 64), torch.empty(2, 3, 32, 64)
    assert described(ck_gen.shapes_of(Attention(), q, k, v=k)) == [
        (GemmShape(16, 32, 64, batch=6), "f32", "rcr", 1),
        (GemmShape(16, 64, 32, batch=6), "f32", "rrr", 1),
    ]


def test_the_model_stays_as_it_was_and_autocast_counts(caplog):
    import torch

    class Caching(torch.nn.Linear):
        def forward(self, x):
            self.seen.append(x)
            self.mask = torch.ones(16, device=x.device)
            with torch.autocast("cpu", dtype=torch.bfloat16):
                y = super().forward(x * self.scale)
            return y * self.mask + self.weight @ x[0]

    model = Caching(32, 16)
    model.seen, model.scale = [], torch.ones(32)
    shapes = ck_gen.shapes_of(model, torch.empty(8, 32))
    assert described(shapes) == [(GemmShape(8, 16, 32), "bf16+bias", "rcr", 1)]
    assert "skipped 1 call: mv" in caplog.text
    assert model.seen == [] and not hasattr(model, "mask")


def test_autocast_reaches_layers_that_check_their_types_first():
    import torch
    from torch import nn

    class Mixed(nn.Sequential):
        def forward(self, images):
            features = super().forward(images)
            return nn.functional.scaled_dot_product_attention(features.float(), features, features)

    model = Mixed(nn.Conv2d(8, 16, 3), nn.ConvTranspose2d(16, 16, 3), nn.Conv2d(16, 16, 3))
    with torch.autocast("cpu", dtype=torch.bfloat16):
        shapes = ck_gen.shapes_of(model, torch.empty(1, 8, 12, 12))
    assert [shape.dtype for shape in shapes] == ["bf16+bias", "bf16", "bf16+bias"]


def test_a_model_may_turn_autocast_off_for_the_device_of_its_tensors():
    import torch

    class Exact(torch.nn.Linear):
        def forward(self, x):
            with torch.autocast(device_type=x.device.type, enabled=False):
                return super().forward(x)

    with torch.autocast("cpu", dtype=torch.bfloat16):
        (shape,) = ck_gen.shapes_of(Exact(8, 8), torch.empty(2, 8))
    assert shape.dtype == "f32+bias"


def test_a_model_that_cannot_be_copied_is_refused():
    import torch

    model = torch.nn.Linear(8, 8)
    model.lock = threading.Lock()
    with pytest.raises(CkGenError, match=r"can't be copied: .*lock"):
        ck_gen.shapes_of(model, torch.empty(2, 8))


def call_of(function, *tensors):
    import torch

    class Call(torch.nn.Module):
        forward = staticmethod(function)

    return described(ck_gen.shapes_of(Call(), *tensors))


@pytest.mark.parametrize(
    ("inputs", "scales", "a_scales", "b_scales", "dtype"),
    [
        ("float8_e4m3fnuz", "float32", (128, 1), (1, 512), "f8_fnuz/f8_fnuz/bf16+rowwise"),
        ("float8_e4m3fn", "float32", (), (), "f8_ocp/f8_ocp/bf16+tensorwise"),
        (
            "float4_e2m1fn_x2",
            "float8_e8m0fnu",
            (128 * 128,),
            (512 * 128,),
            "f4/f4/bf16+scale1x1x32+e8m0+e8m0",
        ),
    ],
)
def test_a_scaled_gemm_keeps_its_scales_and_its_true_k(inputs, scales, a_scales, b_scales, dtype):
    import torch

    k = 2048 if inputs.endswith("_x2") else 4096
    sizes = [((128, k), inputs), ((512, k), inputs), (a_scales, scales), (b_scales, scales)]
    tensors = [torch.empty(size, dtype=getattr(torch, name), device="meta") for size, name in sizes]
    shapes = call_of(
        lambda a, b, *both: torch._scaled_mm(a, b.t(), *both, out_dtype=torch.bfloat16), *tensors
    )
    assert shapes == [(GemmShape(128, 512, 4096), dtype, "rcr", 1)]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_operators_in_place_and_traced_modules_are_read():
    import torch

    c, a, b = torch.empty(16, 64), torch.empty(16, 32), torch.empty(32, 64)
    assert call_of(torch.Tensor.addmm_, c, a, b) == [(GemmShape(16, 64, 32), "f32+bias", "rrr", 1)]
    images = torch.zeros(1, 8, 12, 12)
    traced = torch.jit.trace(torch.nn.Conv2d(8, 16, 3), images)
    assert ck_gen.shapes_of(traced, images) == [ConvShape(n=1, c=8, k=16, image=(12, 12), filter=3)]


def test_a_slice_keeps_its_leading_dimension():
    import torch

    ((shape, *_),) = call_of(lambda a, b: a[:, :32] @ b, torch.empty(16, 96), torch.empty(32, 64))
    assert shape.strides == {"lda": 96}
