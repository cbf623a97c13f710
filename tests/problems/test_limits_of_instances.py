"""Real sizes and strides: what `select`, tables and the lookups do at the limits."""

import csv
import logging

import pytest

import ck_gen
from ck_gen import ConvShape, GemmShape
from tests.support.questions import why_not_strided
from tools.support.paths import MINI
from tools.support.toolchain import run

LM_HEAD = GemmShape(32768, 128256, 4096, dtype="bf16", layout="rcr")
SCALED = "f8/f8/bf16+scale1x128x128"
PRESHUFFLED = "f8/f8/bf16+MultiplyMultiply+f32+f32+Row+Col+preshuffled16x16"


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (LM_HEAD, "C spans more than 2 GB"),
        (GemmShape(175000, 3072, 12288, dtype="bf16", layout="rcr"), "A spans more than 2 GB"),
        (GemmShape(3, 16, 128, dtype="bf16", layout="rcr", ldc=2**30), "C spans more than 2 GB"),
        (GemmShape(30840, 34816, 5120, dtype=SCALED, layout="rcr"), "in whole tiles, C spans"),
        (GemmShape(699904, 4096, 1024, dtype=PRESHUFFLED, layout="rcr"), "C spans more than 2 GB"),
        (
            ConvShape(n=1, c=64, k=64, image=(4096, 4100), filter=1, dtype="f16", layout="NCHW"),
            "more than 2 GB",
        ),
    ],
    ids=str,
)
def test_no_single_launch_gets_more_than_2_gb(libraries, shape, cause):
    library = libraries("gfx942")
    (ranked,) = ck_gen.rank(library, [shape])
    assert ranked.in_pieces == bool(ranked.candidates)
    refusals = (entry.typed.requirements(library.gpu).why_not(shape) for entry in ranked.candidates)
    causes = [refusal.message for refusal in refusals] or [ranked.why_none]
    assert all(cause in each for each in causes), causes


def test_a_batch_of_more_than_2_gb_is_still_served_in_parts(real):
    shape = ConvShape(n=512, c=256, k=256, image=(128, 128), filter=3, pad=1, dtype="f16")
    assert ck_gen.rank(real, [shape])[0].candidates


def test_merged_groups_refuse_the_strides_of_pytorchs_depthwise_weights(real):
    kernel = real.select("merged_groups=8", "dtype=f16", "layout=NHWGC/*", "conv=Default").entries[
        0
    ]
    needs = kernel.typed.requirements(real.gpu)
    shape = ConvShape(n=2, c=1, k=1, groups=32, image=(8, 8), filter=3)
    packed = needs.problem(shape)
    weights = packed.weights._replace(strides=packed.weights.strides._replace(c=9))
    contiguous = packed._replace(weights=weights)
    assert why_not_strided(needs, shape, packed) is None
    assert "a channel stride of 1" in why_not_strided(needs, shape, contiguous).message


def test_the_leading_dimensions_with_which_benchmarks_mean_no_gaps(tmp_path):
    (tmp_path / "shapes.csv").write_text("M,N,K,lda,ldb,ldc\n1,2,3,0,-1,\n")
    assert ck_gen.read_shapes(tmp_path / "shapes.csv")[0].strides == {}


def splits(catalog, shapes, **options):
    return [max(ranked.split_k.values()) for ranked in ck_gen.rank(catalog, shapes, **options)]


def test_k_is_split_only_where_that_is_asked_for(mini, tmp_path):
    table = tmp_path / "shapes.csv"
    table.write_text(
        "M,N,K,split_k,dtype\n16,1024,8192,,f16\n16,1024,8192,1,f16\n16,1024,8192,4,f16"
    )
    shapes = ck_gen.read_shapes(table)
    assert splits(mini, shapes) == [1, 1, 4]
    assert splits(mini, shapes, max_split_k=16) == [16, 1, 4]
    tuned = ck_gen.tuned_csv(mini, ck_gen.rank(mini, shapes[::-1], max_split_k=16))
    assert {row["split_k"] for row in csv.DictReader(tuned.splitlines())} == {"1", ""}
    written = csv.DictReader(ck_gen.shapes_csv(shapes).splitlines())
    assert [row["split_k"] for row in written] == ["", "1", "4"]


@pytest.mark.parametrize(
    "line",
    [
        "hipblaslt-bench -m 4096 -n 16 -k 7168 --lda 7168 --ldb 7200 --ldc 4096 --ldd 12288 "
        "--transA T --transB N",
        "GemmTunableOp_Half_TN,tn_4096_16_7168_ld_7168_7200_12288",
    ],
)
def test_an_output_with_gaps_is_never_split(mini, tmp_path, line):
    (tmp_path / "run.log").write_text(line)
    (tmp_path / "shapes.csv").write_text(
        ck_gen.shapes_csv(ck_gen.read_shapes(tmp_path / "run.log"))
    )
    (shape,) = ck_gen.read_shapes(tmp_path / "shapes.csv")
    assert (shape.lda, shape.ldb, shape.ldc) == (7200, None, 12288)
    packed = GemmShape(16, 4096, 7168, dtype="f16", layout="rcr")
    with_gaps, without = splits(mini, [shape, packed], max_split_k=16)
    assert with_gaps == 1 < without


@pytest.mark.parametrize(
    ("c_op", "is_split"), [("Relu", False), ("PassThrough", True), ("ck::my::Gate", True)]
)
def test_an_epilogue_that_is_known_not_to_be_linear_is_never_split(gemm, c_op, is_split):
    catalog = ck_gen.load(gemm.vary(c_op=c_op), ck=MINI)
    causes = ck_gen.why_unsupported(catalog, GemmShape(128, 128, 4096, split_k=4))
    assert ["c_op is not linear" in cause for cause in causes.values()] == [True] * (not is_split)


def test_a_factor_may_be_applied_to_each_part_of_k(gemm):
    assert not ck_gen.derive(gemm, c_op="Scale").limits().kernel.has_nonlinear_epilogue


def test_a_stored_row_that_is_now_refused_is_named(gemm, tmp_path, caplog):
    (entry,) = catalog = ck_gen.load(gemm.vary(c_op="Relu"), ck=MINI)
    table = tmp_path / "tuned.csv"
    table.write_text(f"version,arch,M,N,K,B,split_k,id\n1,gfx942,16,256,4096,1,2,{entry.id}\n")
    with caplog.at_level(logging.WARNING):
        assert len(ck_gen.load_tuned(table, catalog).rows) == 1
    assert f"{table}:2: lookups pass over this row" in caplog.text
    assert [(p.location.line, p.rule) for p in ck_gen.check_tuned(table, catalog)] == [
        (2, "split-k")
    ]


def test_lookups_pass_over_a_row_that_takes_pieces(mini, tmp_path):
    large, small = mini.select("dtype=f16", "padding=Default", family="universal_gemm").entries[:2]
    table = tmp_path / "tuned.csv"
    table.write_text(
        "version,arch,M,N,K,B,split_k,id,ldc\n"
        f"1,gfx942,32768,128256,4096,1,1,{large.id},-1\n"
        f"1,gfx942,16,128256,4096,1,4,{small.id}\n"
    )
    tuned = ck_gen.load_tuned(table, mini)
    assert (len(tuned.rows), ck_gen.check_tuned(table, mini)) == (2, [])

    rows = (16, 8000, 8500, 32768)  # 2 GB hold 8,371
    choices = [tuned.lookup(GemmShape(m, 128256, 4096), "f16", "rcr") for m in rows]
    assert choices == [(small.id, 4), (small.id, 4), None, None]
    with_gaps = tuned.lookup(GemmShape(16, 128256, 4096, ldc=200000), "f16", "rcr")
    assert with_gaps.split_k == 1

    ck_gen.generate(mini.select(ids=tuned.ids), tmp_path / "library", tuned=tuned)
    (tmp_path / "a.cpp").write_text(f"""
        #include <iostream>
        #include "library/include/ck_gen/dispatch.hpp"
        int main() {{
            for(int m : {{{", ".join(map(str, rows))}}})
                if(auto choice = ck_gen::dispatch("f16", "rcr", m, 128256, 4096))
                    std::cout << m << ':' << choice->id << ':' << choice->split_k << ' ';
        }}
    """)
    run("c++", "-std=c++17", "-Wall", "-Wpedantic", "-Werror", "a.cpp", "-o", "a", cwd=tmp_path)
    assert run(tmp_path / "a").split() == [f"16:{small.id}:4", f"8000:{small.id}:4"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"c_dtype": "f32"}, "shuffle_dtype = f16 loses precision: it keeps 11 significant bits"),
        ({"c_dtype": "bf16"}, "shuffle_dtype = f16 overflows above 65504, where bf16 does not"),
        (
            {"c_dtype": "bf16", "shuffle_dtype": "f32", "c_op": "Bilinear"},
            "as if it were an integer",
        ),
        ({"permute_b": True, "padding": "KPadding"}, "reads a permuted B as a plain one"),
        ({"c_dtype": "f32", "shuffle_dtype": "f32", "c_vector": 4}, ""),
    ],
)
def test_check_names_an_instance_that_is_wrong_or_coarser_than_its_types(gemm, changes, cause):
    kernel = gemm.vary(a_compute_dtype="f16", b_compute_dtype="f16", **changes)
    messages = [problem.message for problem in ck_gen.check(ck_gen.load(kernel, ck=MINI))]
    assert [cause in message for message in messages] == [True] * bool(cause), messages
