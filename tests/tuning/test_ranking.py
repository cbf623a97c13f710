import json

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import ConvShape, GemmShape
from ck_gen.emit.pruning import kept_kernels
from tools.support.measured import TABLES, hit_rate, plain_formula

SIZES = st.builds(int.__mul__, st.integers(1, 200), st.sampled_from([1, 8, 64]))


@pytest.fixture(scope="module")
def bf16(real):
    return real.select("dtype=bf16", "layout=rcr", family="universal_gemm")


@pytest.fixture
def shapes(tmp_path):
    (file := tmp_path / "shapes.csv").write_text("M,N,K\n4096,4096,4096\n16,64,1000\n")
    return file


@pytest.mark.parametrize(("table", "least"), [(TABLES[0], 0.87), (TABLES[1], 0.79)])
def test_the_hit_rate_on_rows_that_the_model_was_not_fitted_on(pinned, table, least):
    """Those of docs/benchmarks.md. `make hit-rates` has the convolutions, whose data isn't here."""
    assert hit_rate(pinned, table) >= least > hit_rate(pinned, table, plain_formula)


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


def test_a_thin_problem_splits_k_if_it_may(bf16):
    thin, square = GemmShape(32, 512, 7168), GemmShape(4096, 4096, 4096)
    split, whole = ck_gen.rank(bf16, [thin, square], max_split_k=16)
    assert (min(split.split_k.values()) > 1, set(whole.split_k.values())) == (True, {1})
    for entry in split.candidates:
        assert entry.id not in ck_gen.why_unsupported(
            bf16, attrs.evolve(thin, split_k=split.split_k[entry.id])
        )
    assert set(ck_gen.rank(bf16, [thin])[0].split_k.values()) == {1}


@pytest.mark.parametrize(
    ("layer", "family"),
    [
        ({"n": 1, "c": 512, "k": 512, "image": (512, 512), "filter": 3}, "classic_conv_fwd"),
        ({"n": 64, "c": 3, "k": 64, "image": (224, 224), "filter": 7}, "classic_conv_fwd"),
        (
            {"n": 8, "groups": 96, "c": 1, "k": 1, "image": (56, 56), "filter": 7},
            "classic_conv_fwd",
        ),
        ({"n": 1, "c": 256, "k": 8, "image": (4096, 2048), "filter": 1}, "large_conv_fwd"),
        ({"n": 1, "c": 2048, "k": 512, "image": (7, 7), "filter": 1}, "grouped_conv_fwd"),
    ],
)
def test_convolutions_are_ranked_across_templates(real, layer, family):
    (ranked,) = ck_gen.rank(real.select("dtype=bf16", "a_layout=NHWGC"), [ConvShape(**layer)])
    assert ranked.candidates[0].family == family


def test_rdna_gets_wmma_and_only_what_can_run(libraries):
    catalog = libraries("gfx1201").select("folder=gemm_universal", "dtype=bf16", "layout=rcr")
    (ranked,) = ck_gen.rank(catalog, [GemmShape(4096, 4096, 4096)], top=len(catalog))
    assert {entry.family for entry in ranked.candidates} == {"universal_gemm", "wmma_gemm"}
    assert set(ranked.candidates) == set(catalog.runnable()) != set(catalog)


def test_a_shape_without_an_instance_is_an_error_unless_allowed(cli, shapes, tmp_path):
    shapes.write_text(shapes.read_text() + "16,63,64\n")
    options = "--shapes", shapes, "--dtype", "f16", "--layout", "rcr", "--no-derived"
    stderr = cli("generate", *options, "-o", tmp_path / "out", status=1).stderr
    assert "shapes.csv: error: no instance can run 16x63x64" in stderr
    assert not (tmp_path / "out").exists()
    cli("generate", *options, "-o", tmp_path / "out", "--allow-unserved")
    cli("select", *options, "--allow-unserved")


def test_select_keeps_the_order_and_says_why_not(cli, shapes):
    shapes.write_text(shapes.read_text() + "16,63,64\n")
    options = ("--dtype", "f16", "--layout", "rcr", "--top", 2, "--format", "json", "--explain")
    result = cli("select", "--shapes", shapes, *options, "--no-derived", status=1)
    square, ragged, odd = json.loads(result.stdout)["shapes"]
    assert (square["M"], len(square["candidates"]), square["unsupported"]) == (4096, 2, {})
    assert {candidate["padding"] for candidate in ragged["candidates"]} == {"MNK"}
    assert "K = 1000 is not a multiple of k_per_block = 64" in str(ragged["unsupported"])
    assert odd["candidates"] == []
    assert "no instance can run 16x63x64: N = 63 is not a multiple of c_vector = 8" in result.stderr


def test_generate_adds_a_fallback_and_notices_a_new_shape(cli, shapes, tmp_path):
    def generated(sizes):
        shapes.write_text(f"M,N,K\n{sizes}\n")
        cli("generate", "--shapes", shapes, "--top", 1, "--dtype", "f16", "-o", tmp_path / "out")
        catalog = ck_gen.load(tmp_path / "out/manifest.json")
        return {(e.typed.m_per_block, e.typed.pipeline, e.typed.padding) for e in catalog}

    assert generated("64,64,4096") == {(64, "v2", "Default"), (128, "v1", "MNKPadding")}
    assert generated("64,64,8") == {(128, "v1", "MNKPadding")}


def test_a_shape_is_told_what_there_is_instead_of_its_type(mini):
    shapes = [
        GemmShape(256, 256, 8192, dtype=t, layout=o) for t, o in [("f61", "rcr"), ("f16", "NN")]
    ]
    other_type, other_layout = ck_gen.rank(mini, shapes)
    assert "no selected instance computes f61; the types are f16" in other_type.why_none
    assert "no selected instance has this layout; there are rcr" in other_layout.why_none


def test_a_lean_instance_without_a_table_also_runs_its_shape_unsplit(mini):
    shape = GemmShape(16, 256, 8192, dtype="f16", layout="rcr")
    (best,) = ck_gen.rank(mini, [shape], 1, max_split_k=16)[0].candidates
    kept = kept_kernels([best.id], ck_gen.for_shapes(mini, [shape], 1, max_split_k=16).uses, [])
    assert kept[best.id] == (False, ((8192, 1), (8192, 16)))
