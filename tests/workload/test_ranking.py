import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import ConvShape, GemmShape
from tools.support.measured import TABLES, hit_rate, plain_formula

SIZES = st.builds(int.__mul__, st.integers(1, 200), st.sampled_from([1, 8, 64]))


@pytest.fixture(scope="module")
def bf16(real):
    return real.select("dtype=bf16", "layout=rcr", family="universal_gemm")


@pytest.fixture
def shapes(tmp_path):
    (file := tmp_path / "shapes.csv").write_text("M,N,K\n4096,4096,4096\n16,64,1000\n")
    return file


@pytest.mark.parametrize("table", TABLES)
def test_the_model_beats_a_plain_formula_on_rows_it_was_not_fitted_on(pinned, table):
    assert hit_rate(pinned, table) > hit_rate(pinned, table, plain_formula)


@given(st.builds(GemmShape, SIZES, SIZES, SIZES, split_k=st.sampled_from([1, 1, 4])))
def test_each_instance_is_ranked_or_has_a_reason(bf16, shape):
    (ranked,) = ck_gen.rank(bf16, [shape], top=len(bf16))
    refused = ck_gen.why_unsupported(bf16, shape)
    assert sorted([*refused, *(e.id for e in ranked.candidates)]) == sorted(e.id for e in bf16)
    assert bool(ranked.why_none) != bool(ranked.candidates)


def test_small_problems_get_small_tiles_and_no_needless_padding(bf16):
    thin, square = ck_gen.rank(bf16, [GemmShape(16, 4096, 4096), GemmShape(8192, 8192, 8192)])
    assert thin.candidates[0].typed.m_per_block == 16
    assert square.candidates[0].typed.m_per_block >= 128
    assert {entry.typed.padding for entry in square.candidates} == {"Default"}


def test_a_convolution_gets_its_specialization(real):
    chosen = real.select("dtype=f16", "a_layout=NHWGC")
    shapes = [ConvShape(n=8, c=256, k=256, image=(28, 28), filter=size) for size in (1, 3)]
    firsts = [ranked.candidates[0].typed for ranked in ck_gen.rank(chosen, shapes)]
    assert [kernel.specialization for kernel in firsts] == ["Filter1x1Stride1Pad0", "Default"]


def test_select_keeps_the_order_and_says_why_not(cli, shapes):
    shapes.write_text(shapes.read_text() + "16,63,64\n")
    options = ("--dtype", "f16", "--layout", "rcr", "--top", 2, "--format", "json", "--explain")
    result = cli("select", "--shapes", shapes, *options, status=1)
    square, ragged, odd = json.loads(result.stdout)["shapes"]
    assert (square["M"], len(square["candidates"]), square["unsupported"]) == (4096, 2, {})
    assert {candidate["padding"] for candidate in ragged["candidates"]} == {"MNK"}
    assert "K = 1000 is no multiple of k_per_block = 64" in str(ragged["unsupported"])
    assert odd["candidates"] == []
    assert "no instance can run 16x63x64: N = 63 is no multiple of c_vector = 8" in result.stderr


def test_generate_adds_a_fallback_and_notices_a_new_shape(cli, shapes, tmp_path):
    def generated(sizes):
        shapes.write_text(f"M,N,K\n{sizes}\n")
        cli("generate", "--shapes", shapes, "--top", 1, "--dtype", "f16", "-o", tmp_path / "out")
        catalog = ck_gen.load(tmp_path / "out/manifest.json")
        return {(e.typed.m_per_block, e.typed.pipeline, e.typed.padding) for e in catalog}

    assert generated("64,64,4096") == {(64, "v2", "Default"), (128, "v1", "MNKPadding")}
    assert generated("64,64,8") == {(128, "v1", "MNKPadding")}
