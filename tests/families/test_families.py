import pickle

import attrs
import pytest

import ck_gen
from ck_gen import CkGenError, UniversalGemm
from ck_gen.families import FAMILY_NAMES
from ck_gen.spelling import spell


def required(kernel):
    fields = attrs.fields(type(kernel))
    return {f.name: getattr(kernel, f.name) for f in fields if f.default is attrs.NOTHING}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"m_per_blok": 1}, "no field 'm_per_blok'; did you mean 'm_per_block'"),
        ({"GemmSpec": "Default"}, "did you mean 'padding'"),
        ({"block_size": "256"}, "block_size must be an integer of at least 1, not '256'"),
        ({"block_size": True}, "block_size must be an integer"),
        ({"a_cluster": (8, 32)}, "a_cluster must be a tuple of 3"),
        ({"padding": "MNKPading"}, "did you mean 'MNKPadding'"),
        ({"a_dtype": "f8"}, "f8_fnuz on gfx908, gfx90a, gfx942"),
        ({"c_op": "my::Op; int x"}, "c_op must be a known element-wise operation"),
    ],
)
def test_a_wrong_keyword_is_explained(gemm, change, message):
    with pytest.raises(CkGenError, match=message):
        attrs.evolve(gemm, **change)


def test_a_missing_keyword_is_named(gemm):
    keywords = required(gemm)
    del keywords["ak1"]
    with pytest.raises(TypeError, match="needs a value for ak1"):
        UniversalGemm(**keywords)


def test_any_spelling_gives_the_same_object(gemm):
    spelled = {"a_dtype": "ck::half_t", "b_dtype": "fp16", "a_layout": "RowMajor"}
    assert attrs.evolve(gemm, **spelled, a_cluster=[8, 32, 1], a_lds_extra=0) == gemm
    assert pickle.loads(pickle.dumps(gemm)) == gemm


def test_vary_lets_defaults_follow_and_evolve_does_not(gemm):
    assert gemm.vary(c_dtype="bf16").b_compute_dtype == "bf16"
    assert gemm.vary(a_compute_dtype="f32").vary(c_dtype="bf16").b_compute_dtype == "f32"
    assert attrs.evolve(gemm, c_dtype="bf16").b_compute_dtype == "f16"


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_the_view_of_every_real_instance_is_lossless(libraries, arch):
    for entry in libraries(arch):
        if entry.typed:
            values = entry.typed.to_values()
            if inner := entry.typed.wrapped():
                assert inner.to_values().items() <= dict(entry.instance.nested).items()
                values = entry.instance.values | values
            assert entry.instance.operation.bind(values) == entry.instance
        else:  # only these folders also have templates with no family
            assert entry.origins[0].folder in ("gemm", "grouped_conv2d_bwd_weight")


def test_an_mx_instance_counts_elements_and_gives_back_cks_packs(of_family):
    for entry in of_family("gemm_mx"):
        assert entry.instance.operation.bind(entry.typed.to_values()) == entry.instance
        assert entry.typed.k_per_block == 256
    assert len(of_family("gemm_mx").select("tile=*x256")) == 60


@pytest.mark.parametrize("family", [name for name in FAMILY_NAMES if "explicit" not in name])
def test_defaults_are_those_of_the_real_headers(of_family, pinned, tmp_path, family):
    """Types all differ, so a default that follows the wrong field shows.

    The explicit weight gradient has no defaults of its own.
    """
    arch, entry = of_family(family).gpu.name, of_family(family).entries[0]
    mixed = {"a_dtype": "f16", "b_dtype": "bf16", "c_dtype": "f32", "shuffle_dtype": "f64"}
    mixed = {name: mixed[name] for name in mixed if name in entry.typed.keyword_names()}
    kernel = type(entry.typed)(**required(entry.typed) | mixed)
    operation = entry.instance.operation
    arguments = operation.bind(kernel.to_values()).values
    last_required = max(
        list(arguments).index(kernel.parameter_names()[f]) for f in required(kernel)
    )
    text = ", ".join(map(spell, list(arguments.values())[: last_required + 1]))
    (tmp_path / "a.cpp").write_text(
        f'#include "ck/gen/epilogues.hpp"\n'
        f'#include "{kernel.header}"\nusing X = {operation.name}<{text}>;'
    )
    (parsed,) = ck_gen.load(tmp_path / "a.cpp", ck=pinned, arch=arch)
    assert parsed.typed == kernel


def test_a_field_that_the_template_lacks_takes_no_keyword(libraries):
    conv = libraries("gfx1201").select(family="wmma_conv_fwd").entries[0].typed
    assert conv.vary(ak1=32).bk1 == 32
    with pytest.raises(CkGenError, match="has no field 'bk1'"):
        conv.vary(bk1=32)
