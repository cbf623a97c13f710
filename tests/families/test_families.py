import pickle

import attrs
import pytest

import ck_gen
from ck_gen import CkGenError, UniversalGemm
from ck_gen.families import OLDEST_FAMILIES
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


def test_the_view_of_every_real_instance_is_lossless(real):
    typed = [entry for entry in real if entry.typed]
    assert len(typed) == 3531
    for entry in typed:
        assert entry.instance.operation.bind(entry.typed.to_values()) == entry.instance


@pytest.mark.parametrize("family", OLDEST_FAMILIES)
def test_defaults_are_those_of_the_real_headers(real, pinned, tmp_path, family):
    """Types all differ, so a default that follows the wrong field shows."""
    entry = real.select(family=family).entries[0]
    mixed = {"a_dtype": "f16", "b_dtype": "bf16", "c_dtype": "f32", "shuffle_dtype": "f64"}
    kernel = type(entry.typed)(**required(entry.typed) | mixed)
    operation = entry.instance.operation
    arguments = operation.bind(kernel.to_values()).values
    written = list(arguments)[: list(arguments).index("BlkGemmPipeSched")]
    text = ", ".join(spell(arguments[name]) for name in written)
    (tmp_path / "a.cpp").write_text(
        f'#include "{kernel.header}"\nusing X = {operation.name}<{text}>;'
    )
    (parsed,) = ck_gen.load(tmp_path / "a.cpp", ck=pinned)
    assert parsed.typed == kernel
