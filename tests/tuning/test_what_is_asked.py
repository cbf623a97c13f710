"""A shape gets instances that compute just what it asks for, or none and the cause."""

import csv
import json

import pytest

import ck_gen
from ck_gen import GemmShape
from ck_gen.commands.filters import Filters
from ck_gen.shapes.overrides import unfused
from tools.support.paths import MINI

ROWWISE = "f8/f8/bf16+MultiplyMultiply+f32+f32+Row+Col"
SCALED = "ScaledGemmTunableOp_Float8_{0}_Float8_{0}_BFloat16_TN,tn_4096_16_8192_rw_{1}_bias_None"
AITER = "M,N,K,bias,dtype,outdtype,scaleAB,bpreshuffle\n2048,1536,4096,{},{},torch.bfloat16,{},{}"
FP8 = "torch.float8_e4m3fnuz"
BENCH = "hipblaslt-bench -m 4096 -n 16 -k 8192"
SWIZZLED = f"{BENCH} --swizzleA -r f8_r --d_type bf16_r"
MIOPEN = "MIOpenDriver convbfp16 -n 8 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3"
CHANNELS_LAST = f"{MIOPEN} --in_layout NHWC --fil_layout NHWC --out_layout NHWC"


@pytest.fixture
def select(cli, pinned, tmp_path):
    """Names no folder, so ck-gen has to find those that the shapes need."""

    def select(text, *options, status=0):
        (file := tmp_path / "shapes.txt").write_text(f"{text}\n")
        return cli("select", "--shapes", file, *options, ck=pinned, status=status)

    return select


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        (SCALED.format("e4m3fnuz", 1), ROWWISE),
        (AITER.format(False, FP8, True, False), ROWWISE),
        (AITER.format(False, FP8, True, True), f"{ROWWISE}+preshuffled16x16"),
        (f"{BENCH} -r f8_r", "f8"),
        (f"{SWIZZLED} --transA T", "f8/f8/bf16+preshuffled16x16"),
        ("GemmAndBiasTunableOp_BFloat16_TN,tn_4096_16_8192", "bf16+Add+bf16+Row"),
        (AITER.format(True, "torch.bfloat16", False, False), "bf16+Add+bf16+Row"),
        ("M,N,K,dtype\n64,2048,7168,f8/f8/bf16+scale1x128x128", "f8/f8/bf16+scale1x128x128"),
        ("M,N,K,dtype\n64,2048,7168,f8/f8/bf16", "f8/f8/bf16"),
    ],
)
def test_only_instances_of_the_signature_are_ranked(select, text, dtype):
    (shape,) = json.loads(select(text, "--format=json").stdout)["shapes"]
    assert {candidate["dtype"] for candidate in shape["candidates"]} == {dtype}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SCALED.format("e4m3fn", 0), "is in OCP fp8 (as on gfx950, gfx1201"),
        (SCALED.format("e4m3fnuz", 0), "for every row, write f8/f8/bf16+rowwise"),
        (SWIZZLED, "preshuffled B is contiguous along K"),
        ("M,N,K,dtype\n64,64,64,f8+bias", "pass --unfused bias"),
        ("M,N,K,dtype\n64,64,64,f8/f8/bf16+rowise", "the usual words are rowwise,"),
        (f"{MIOPEN} --out_layout NHWC -F 1", "no selected instance has this layout"),
    ],
)
def test_nothing_stands_in(select, text, cause):
    result = select(text, "--format=tuned", status=1)
    assert (cause in result.stderr, result.stdout) == (True, ""), result.stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"unfused": ("bias",)}, ["bf16", "f8/f8/bf16+rowwise+preshuffled16x16", "f16"]),
        ({"unfused": ("scales",)}, ["bf16+bias:f32+Relu", "f8/f8/bf16+preshuffled16x16", "f16"]),
        ({"dtype": "f16"}, ["f16+bias:f32+Relu", "f16+rowwise+bias+preshuffled16x16", "f16"]),
        (
            {"dtype": "f8"},
            ["f8/f8/bf16+bias:f32+Relu", "f8/f8/bf16+rowwise+bias+preshuffled16x16", ""],
        ),
        ({"dtype": "f16+Op<1, 2>"}, ["f16+Op<1, 2>", "f16+Op<1, 2>", ""]),
    ],
)
def test_an_option_changes_only_what_it_names(options, expected):
    dtypes = "bf16+bias:f32+Relu", "f8/f8/bf16+rowwise+bias+preshuffled16x16", "f16"
    filters = Filters(**dict.fromkeys(Filters._fields) | options)
    shapes = filters.overriding([GemmShape(8, 8, 8, dtype=dtype) for dtype in dtypes])
    assert [shape.dtype for shape in shapes] == expected


@pytest.mark.parametrize("words", ["mx", "scale1x1x32+e8m0+e8m0", "scale1x128x128", "tensorwise"])
def test_the_scales_of_the_inputs_stay_without_the_bias(words):
    shape = GemmShape(8, 8, 8, dtype=f"f8/f8/bf16+bias+Relu+{words}")
    assert unfused(shape, ["bias"]).dtype == f"f8/f8/bf16+{words}"


def test_a_type_with_a_comma_is_one_type(gemm):
    catalog = ck_gen.load(gemm, gemm.vary(c_op="ck::my::Op<1, 2>"), ck=MINI)
    (own,) = [entry for entry in catalog if entry.typed != gemm]
    assert catalog.select(f"dtype=bf16,{own.signature.dtype}").entries == (own,)


def test_a_shape_is_told_of_an_instance_with_another_interface(mini):
    (ranked,) = ck_gen.rank(mini, [GemmShape(256, 256, 1024, dtype="bf16")])
    assert "--family batched_gemm takes those" in ranked.why_none


def test_a_scaled_kernel_does_not_serve_a_plain_shape_but_is_named(select):
    table = "M,N,K,dtype\n64,2048,7168,f8/f8/bf16"
    stderr = select(table, "--folder=gemm_multiply_multiply", status=1).stderr
    assert "f8/f8/bf16+rowwise" in stderr.partition("the dtype could be")[2]
    assert "warning" not in stderr


def test_what_cannot_be_ranked_is_never_left_out_in_silence(cli, tmp_path):
    (shapes := tmp_path / "s.csv").write_text("M,N,K\n64,1024,4096\n")
    command = "list", "--shapes", shapes, "--folder=gemm_universal", "--folder=gemm_b_scale"
    assert "would leave out the folder gemm_b_scale" in cli(*command, status=1).stderr
    (other,) = ck_gen.load(ck=MINI, folders="gemm_b_scale")
    assert f"would leave out {other.id}" in cli(*command, "--id", other.id, status=1).stderr


def test_each_block_size_of_a_permuted_b_has_a_key_of_its_own(libraries):
    catalog = libraries("gfx1201").select("permute_b=true")
    ranking = ck_gen.rank(catalog, [GemmShape(m, 4096, 4096) for m in (16, 256, 4096)])
    blocks = {}
    for row in csv.DictReader(ck_gen.tuned_csv(catalog, ranking).splitlines()):
        block = catalog[row["id"]].typed.k_per_block
        assert blocks.setdefault((row["dtype"], row["layout"]), block) == block
    assert set(blocks.values()) >= {32, 64, 128}


def test_a_coarser_precision_inside_is_part_of_the_key(gemm):
    catalog = ck_gen.load(gemm.vary(a_compute_dtype="f8_fnuz", b_compute_dtype="f8_fnuz"), ck=MINI)
    shapes = [GemmShape(256, 256, 1024, dtype=dtype) for dtype in ("f16", "f16+f8")]
    plain, coarse = ck_gen.rank(catalog, shapes)
    assert "the dtype could be f16+f8" in plain.why_none
    assert ",f16+f8,rcr," in ck_gen.tuned_csv(catalog, [coarse])


def test_a_folder_that_one_shape_needs_changes_nothing_for_another(select):
    alone = "M,N,K,dtype,layout\n16,4096,4096,f16,rcr"
    tables = [
        select(text, "--format=tuned").stdout for text in (alone, f"{alone}\n256,256,256,f32,rcr")
    ]
    assert [row for row in tables[1].splitlines() if ",f32," not in row] == tables[0].splitlines()
    assert ",f32,rcr,gemm,gemm," in tables[1]
