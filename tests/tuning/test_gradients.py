"""Choosing and deriving instances for the gradients of a convolution."""

import attrs
import pytest

import ck_gen
from ck_gen import ConvBwdDataShape, ConvBwdWeightShape, ConvShape

LAYER = ConvShape(n=32, c=64, k=64, image=(56, 56), filter=3, pad=1, dtype="bf16", layout="NHWC")


def choices(catalog, shape, **options):
    (ranked,) = ck_gen.rank(catalog, [shape], 5, **options)
    return [(entry.typed, ranked.split_k[entry.id]) for entry in ranked.candidates]


@pytest.mark.parametrize("changes", [{}, {"filter": 1, "pad": 0}])
def test_by_default_a_split_is_summed_in_f32(libraries, changes):
    chosen = choices(libraries("gfx942"), ConvBwdWeightShape.of(LAYER, **changes))
    assert chosen[0][1] >= 32
    assert {kernel.sum_dtype() for kernel, split_k in chosen if split_k > 1} == {"f32"}


def test_other_splits_are_only_chosen_on_request(libraries):
    catalog, weights = libraries("gfx942"), ConvBwdWeightShape.of(LAYER)
    skinny = ConvBwdDataShape.of(LAYER, n=1, k=2048, image=(7, 7))
    assert {split_k for _, split_k in choices(catalog, skinny)} == {1}
    assert choices(catalog, skinny, max_split_k=16)[0][1] > 1
    kernel, split_k = choices(catalog, weights, max_split_k=128)[0]
    assert (kernel.sum_dtype(), split_k > 1) == ("bf16", True)
    kernel, split_k = choices(catalog, attrs.evolve(weights, split_k=32))[0]
    assert (kernel.sum_dtype(), split_k) == ("f32", 32)
    assert {split_k for _, split_k in choices(catalog, weights, max_split_k=1)} == {1}
    assert choices(catalog, attrs.evolve(weights, split_k=100_000)) == []


@pytest.mark.parametrize("kind", [ConvBwdDataShape, ConvBwdWeightShape])
def test_an_alignment_of_the_channels_serves_three(pinned, kind):
    keys = {"dtype": "bf16", "layout": "NHWC", "tile": "64x64x64", "alignment": {"C": 1}}
    catalog = ck_gen.load(ck_gen.derive(op=kind.op, **keys), ck=pinned)
    assert ck_gen.why_unsupported(catalog, kind.of(LAYER, c=3)) == {}


def test_a_logs_drop_in_library_has_every_folder_of_its_factories(libraries, tmp_path, caplog):
    classic = libraries("gfx942").select(family="classic_conv_bwd_weight")
    catalog = ck_gen.for_shapes(classic, [ConvBwdWeightShape.of(LAYER)], 1)
    ck_gen.generate(catalog, tmp_path, drop_in=True)
    defined = "".join(file.read_text() for file in tmp_path.glob("src/drop_in*"))
    for folder in ("conv1d", "conv2d", "conv3d", "convnd"):
        assert f"add_device_grouped_{folder}_bwd_weight" in defined
    assert "links only with" not in caplog.text
