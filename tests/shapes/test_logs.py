"""The lines have the options that MIOpen, hipBLASLt, rocBLAS and PyTorch write, with our sizes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError, ConvShape, GemmShape

MIOPEN = (
    "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convbfp16 -n 2 -c 96 -H 40 -W 24 "
    "-k 192 -y 5 -x 3 -p 2 -q 1 -u 2 -v 1 -l 1 -j 3 --in_layout NHWC --fil_layout NHWC "
    "--out_layout NHWC -m conv -g 3 -F 1 -t 1"
)
LAYER = ConvShape(
    n=2,
    groups=3,
    c=32,
    k=64,
    image=(40, 24),
    filter=(5, 3),
    pad=(2, 1),
    stride=(2, 1),
    dilation=(1, 3),
)
HIPBLASLT = (
    "hipblaslt-bench --api_method c -m 768 -n 24 -k 512 --lda 512 --ldb 512  --alpha 1.000000 "
    "--transA T --transB N --batch_count 1  --a_type bf16_r --b_type bf16_r --c_type bf16_r "
    "--d_type bf16_r --compute_type f32_r --solution_index -21"
)
LINEAR = GemmShape(24, 768, 512)


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        (tmp_path / "a.log").write_text("\n".join(lines))
        return [(s, s.dtype, s.layout, s.calls) for s in ck_gen.read_shapes(tmp_path / "a.log")]

    return read


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (MIOPEN, (LAYER, "bf16", "NHWGC/GKYXC/NHWGK")),
        (
            "MIOpenDriver conv -n 1 -c 8 --in_d 6 -H 7 -W 9 -k 4 --fil_d 1 -y 3 -x 3 --pad_d 0 "
            "--conv_stride_d 2 --spatial_dim 3 -F 1",
            (
                ConvShape(n=1, c=8, k=4, image=(6, 7, 9), filter=(1, 3, 3), stride=(2, 1, 1)),
                "f32",
                "NGCDHW/GKCZYX/NGKDHW",
            ),
        ),
        (f"[rank 0] {HIPBLASLT}", (LINEAR, "bf16", "rcr")),
        (HIPBLASLT.replace(" --transA T", " \\\n  --transA=N"), (LINEAR, "bf16", "rrr")),
        (
            "./rocblas-bench -f gemm_strided_batched_ex --transposeA N --transposeB T -m 64 -n 32 "
            "-k 16 --a_type h --b_type h --c_type s --d_type s --batch_count 5",
            (GemmShape(32, 64, 16, batch=5), "f16/f16/f32", "crr"),
        ),
        ("rocblas-bench -f gemm -r f32_r -m 768 -n 24 -k 512", (LINEAR, "f32", "rrr")),
        (
            "Validator,PT_VERSION,2.13\nGemmTunableOp_Half_TN,tn_768_24_512_ld_512_512_768,Default,1",
            (LINEAR, "f16", "rcr"),
        ),
        (
            "GemmStridedBatchedTunableOp_float_NN,nn_64_32_16_B_5_ld_64_16_64",
            (GemmShape(32, 64, 16, batch=5), "f32", "rrr"),
        ),
        (
            "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz_BFloat16_TN,"
            "tn_768_24_512_ld_512_512_768_rw_1_bias_None",
            (LINEAR, "bf8_fnuz/f8_fnuz/bf16+rowwise", "rcr"),
        ),
    ],
)
def test_each_tools_line_among_other_text(read, line, expected):
    assert read("starting", line, "done", line) == [(*expected, 2)]


@pytest.mark.parametrize(
    ("options", "dtype"),
    [
        ("--alpha -1.000000", "bf16+Scale"),
        ("--beta 1", "bf16+bias"),
        ("--beta 0.5", "bf16+Bilinear+bf16+Row"),
        ("--bias_vector --bias_type f32_r --activation_type relu", "bf16+bias:f32+Relu"),
        ("--scaleA 2 --scaleB 2", "bf16+rowwise"),
        ("--scaleA --scaleB", "bf16+tensorwise"),
        ("--compute_input_typeA f8_r --compute_input_typeB f8_r", "bf16+f8/f8"),
        ("--swizzleA", "bf16+preshuffled16x8"),
    ],
)
def test_what_a_gemm_does_beside_multiplying_is_part_of_its_type(read, options, dtype):
    assert read(f"{HIPBLASLT} {options}") == [(LINEAR, dtype, "rcr", 1)]


@pytest.mark.parametrize(
    ("flag", "ops"),
    [
        ("-F 0", ["conv_fwd", "conv_bwd_data", "conv_bwd_weight"]),
        ("-F 4", ["conv_bwd_weight"]),
        ("-F 3", ["conv_fwd", "conv_bwd_data"]),
    ],
)
def test_a_convolution_has_each_direction_that_its_line_names(read, flag, ops):
    assert [shape.op for shape, *_ in read(MIOPEN.replace("-F 1", flag))] == ops


@pytest.mark.parametrize(
    ("window", "side"),
    [("-y 3 -x 3 -p 1 -q 1", 28), ("-y 3 -x 3", 29), ("-y 3 -x 3 -p 1 -q 1 -Y 0 -X 0", 27)],
)
def test_a_transposed_convolution_is_a_data_gradient(read, window, side):
    line = f"MIOpenDriver convfp16 -n 2 -c 64 -H 14 -W 14 -k 8 -u 2 -v 2 -g 2 -m trans {window}"
    shapes = [shape for shape, *_ in read(line)]
    assert [shape.op for shape in shapes] == ["conv_bwd_data", "conv_fwd", "conv_bwd_weight"]
    sizes = {(shape.c, shape.k, shape.image, shape.output) for shape in shapes}
    assert sizes == {(8, 32, (side, side), (14, 14))}


def test_int8_has_no_gradients(read):
    line = "MIOpenDriver convint8 -n 2 -c 64 -H 14 -W 14 -k 8 -y 1 -x 1"
    assert [shape.op for shape, *_ in read(line)] == ["conv_fwd"]


def test_what_is_skipped_is_counted_with_its_cause(read, caplog):
    unknown, cut = MIOPEN.replace("-m conv", "-m other"), HIPBLASLT[:40]
    others = "MIOpenDriver pool -n 1", "rocblas-bench -f gemv -m 1 -n 1", f"{HIPBLASLT} --scaleA 1"
    assert len(read(unknown, MIOPEN + HIPBLASLT, unknown, cut, *others)) == 2
    assert "skipped 2 lines, first at" in caplog.text and "a.log:1: a --mode" in caplog.text
    for cause in (
        "seems cut off",
        "not a convolution that",
        "is not a GEMM",
        "only one input",
    ):
        assert cause in caplog.text
    with pytest.raises(CkGenError, match="lists no shape"):
        read(unknown)


@pytest.mark.parametrize(
    "line",
    [
        "hipblaslt-bench --api_method c -m 64 -n 16 -k 128 --lda 128 --ldb 128 --ldc 64 --ldd 64  "
        "--stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  --alpha 1.000000 --beta 0.000000 "
        "--transA T --transB N --batch_count 12 --scaleA 0 --scaleB 0  --a_type bf16_r --b_type "
        "bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type f32_r  "
        "--compute_type f32_r --algo_method index --solution_index 7 --activation_type relu",
        "./rocblas-bench -f gemm_strided_batched_ex --transposeA T --transposeB N -m 64 -n 16 "
        "-k 128 --alpha 1 --a_type f16_r --lda 128 --stride_a 8192 --b_type f16_r --ldb 128 "
        "--stride_b 2048 --beta 0 --c_type f16_r --ldc 64 --stride_c 1024 --d_type f16_r --ldd 64 "
        "--stride_d 1024 --batch_count 12 --compute_type f32_r",
        "./rocblas-bench -f gemm_ex --transposeA T --transposeB N -m 64 -n 16 -k 128 --alpha 1 "
        "--a_type f16_r --lda 128 --b_type f16_r --ldb 128 --beta 0 --c_type f16_r --ldc 64 "
        "--d_type f32_r --ldd 64 --compute_type f32_r",
    ],
)
def test_a_librarys_line_that_is_cut_before_its_last_value_is_skipped(read, line):
    (whole,) = read(line)
    cuts = [line[:end] for end in range(line.rindex(" ") - 1)]
    assert read(*cuts, line) == [whole]


@pytest.mark.parametrize(
    "rest",
    ["", "--scaleA s --scaleB s", "--scaleA 1 --scaleB 1 --rotating 512", "--scaleA --scaleB"],
)
def test_people_and_older_versions_leave_the_activation_out(read, rest):
    ((shape, *_),) = read(f"{HIPBLASLT} --stride_d 0 --scale_type f32_r {rest}")
    assert shape == LINEAR


@pytest.mark.parametrize(
    "row",
    [
        "GemmTunableOp_Half_TN,tn_768_24_512_ld_512_5",
        "GemmStridedBatchedTunableOp_float_NN,nn_64_32_1",
        "ScaledGemmTunableOp_Half_Half_Half_TN,tn_768_24_512_ld_512_512_768_rw_",
        "ScaledGemmTunableOp_Half_Half_Half_TN,tn_768_24_512_ld_512_512_768_rw_1_bias_No",
    ],
)
def test_a_cut_row_of_tunable_op_is_skipped(read, caplog, row):
    assert read(row, HIPBLASLT) == [(LINEAR, "bf16", "rcr", 1)]
    assert "skipped 1 line" in caplog.text


def test_tunable_op_spells_an_f32_bias_as_pytorch_does(read):
    row = "ScaledGemmTunableOp_Half_Half_Half_TN,tn_768_24_512_ld_512_512_768_rw_0_bias_Float"
    assert read(row) == [(LINEAR, "f16+tensorwise+bias:f32", "rcr", 1)]


@given(st.sampled_from([MIOPEN, HIPBLASLT]), st.integers(0, 250), st.text("0 -x\\9", max_size=4))
def test_no_damage_gives_a_traceback(read, line, place, junk):
    assert read(line[:place] + junk + line[place + 2 :], "", HIPBLASLT)[-1][0] == LINEAR


def test_shapes_are_saved_whole(read, tmp_path):
    before = read(MIOPEN, HIPBLASLT, HIPBLASLT, HIPBLASLT.replace("bf16", "f16"))
    assert len(before) == 3
    assert read(ck_gen.shapes_csv(ck_gen.read_shapes(tmp_path / "a.log"))) == before


def test_a_shape_gets_only_its_own_type_unless_an_option_replaces_that(cli, tmp_path):
    (tmp_path / "a.log").write_text(HIPBLASLT.replace("bf16", "f16"))
    (tmp_path / "b.csv").write_text(
        "N,C,K,H,W,Y,X,dtype,layout\n2,64,64,8,8,3,3,torch.float16,NHWC"
    )
    files = "--shapes", tmp_path / "a.log", "--shapes", tmp_path / "b.csv"

    def kinds(*options):
        shapes = json.loads(cli("select", *options, "--format=json").stdout)["shapes"]
        return [{(each["dtype"], each["layout"]) for each in s["candidates"]} for s in shapes]

    assert kinds(*files) == [{("f16", "rcr")}, {("f16", "NHWGC/GKYXC/NHWGK")}]
    assert kinds(*files[:2], "--dtype=f8") == [{("f8/f8/f16", "rcr")}]
    assert len(cli("select", *files, "--format=csv", "--top=1").stdout.splitlines()) == 3


def test_a_flag_without_a_value_leaves_the_next_option_alone(read):
    line = "hipblaslt-bench -v -m 768 -n 24 -k 512 --transA T --flush -r bf16_r"
    assert read(line) == [(LINEAR, "bf16", "rcr", 1)]


def test_a_benchmarks_answer_is_no_table_of_shapes(read, caplog):
    answer = "[0]:transA,transB,batch_count,m,n,k,us", "T,N,1,768,24,512,9.5"
    assert read(HIPBLASLT, *answer, HIPBLASLT, *answer) == [(LINEAR, "bf16", "rcr", 2)]
    assert read(*answer) == [(GemmShape(768, 24, 512), "", "", 1)]
    assert "transA and transB are ignored" in caplog.text


def test_a_tables_types_and_calls(read, caplog):
    rows = "24,768,512,fp8,bf16,2", "24,768,512,f8/f8/f16,f16,", "8,8,8,f16,,0"
    assert read("M,N,K,dtype,outdtype,calls", *rows) == [
        (LINEAR, "f8/f8/bf16", "", 2),
        (LINEAR, "f8/f8/f16", "", 1),
    ]
    assert "it has no calls" in caplog.text
    assert ck_gen.shapes_csv(LINEAR) == ck_gen.shapes_csv([LINEAR])
