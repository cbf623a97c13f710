"""Profiles, databases, aiter's log and ckProfiler's commands, in the forms of their sources."""

import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import (
    CkGenError,
    ConvBwdDataShape,
    ConvBwdWeightShape,
    ConvShape,
    GemmShape,
    MoeShape,
)
from ck_gen.shapes import ck_profiler

LINEAR = GemmShape(24, 768, 512)
LAYER = ConvShape(
    n=2, groups=3, c=8, k=16, image=(41, 24), filter=(5, 3), pad=(2, 1), stride=(2, 1)
)
LAST, FIRST = "NHWGC/GKYXC/NHWGK", "NGCHW/GKCYX/NGKHW"
BENCH = "hipblaslt-bench -m 768 -n 24 -k 512 --transA T --transB N -r bf16_r"
PROFILE = (
    "- { function: matmul, M: 768, N: 24, K: 512, lda: 512, ldb: 512, ldc: 768, ldd: 768, "
    "alpha: 1.000000, beta: 0.000000, transA: T, transB: N, batch_count: 1, scaleA: 0, scaleB: 0, "
    "swizzleA: false, bias_vector: false, a_type: bf16_r, b_type: bf16_r, c_type: bf16_r, "
    "d_type: bf16_r, bias_type: f32_r, activation_type: none, call_count: 12 }"
)
AITER = "(Worker_TP0 pid=7) [aiter] shape is M:24, N:768, K:512"
NOT_FOUND = "not found tuned config in /configs/{}.csv, will use default config!"
EXPERTS = (
    "[aiter] [fused_moe] using 2stage {} for ({}32, 512, 256, 8, 2, {}, 'torch.bfloat16', "
    "'torch.float8_e4m3fnuz', 'torch.float8_e4m3fnuz', 'QuantType.per_1x128', True, False) "
)
FUSED = "MIOpenDriver CBAInferfp16 -n 2 -c 24 -H 41 -W 24 -k 48 -y 5 -x 3 -p 2 -q 1 -u 2 -g 3"
KEY = "24-41-24-5x3-48-21-24-2-2x1-2x1-1x1-0-NCHW-FP16-F_g3=Solver:1.5,0,algorithm"
OF_A_GRADIENT = "48-21-24-5x3-24-41-24-2-2x1-2x1-1x1-0-NHWC-NHWC-NHWC-BF16-{}_g3=Solver:1,0,a"
CONV_SIZES = "2  3 2 16 8  5 3  41 24  2 1  1 1  2 1  2 1"
BLOCK_SCALED = "f8/f8/bf16+scale1x128x128"
FNUZ_EXPERTS = MoeShape(32, 512, 256, 8, 2), "f8_fnuz/f8_fnuz/bf16+scale1x128x128", "rcr"
LINES = {
    "ckProfiler gemm 1 3 1 2 0 0 24 768 512 -1 -1 -1": (LINEAR, "f16", "ccr"),
    "bin/ckProfiler gemm_universal 7 1 0 1 0 1 24 768 512 0 512 768 1 5 9 0 > out": (
        *(LINEAR, "f8/f8/bf16", "rcr"),
    ),
    "ckProfiler gemm_universal_batched 0 0 0 1 0 1 24 768 512 -1 -1 -1 -1 -1 -1 6 1": (
        *(GemmShape(24, 768, 512, 6), "bf16", "rrr"),
    ),
    "ckProfiler gemm_multiply_multiply 8 1 0 1 0 1 24 768 512 -1 -1 0 0 -1": (
        *(LINEAR, "i8/i8/bf16+rowwise", "rcr"),
    ),
    "ckProfiler gemm_ab_scale 7 1 1 0 1 0 1 24 768 512 -1 -1 -1": (LINEAR, BLOCK_SCALED, "rcr"),
    f"ckProfiler grouped_conv_fwd 2 1 0 0 1 0 1 {CONV_SIZES}": (LAYER, "bf16", LAST),
    f"ckProfiler grouped_conv_bwd_weight 5 4 0 1 0 1 {CONV_SIZES} all": (
        *(ConvBwdWeightShape.of(LAYER), "bf16", FIRST),
    ),
    f"{AITER}, {NOT_FOUND.format('a8w8_blockscale_tuned_gemm')}": (LINEAR, BLOCK_SCALED, "rcr"),
    f"{AITER}, {NOT_FOUND.format('a4w4_blockscale_tuned_gemm')}": (
        *(LINEAR, "f4/f4/bf16+mx+preshuffled16x32", "rcr"),
    ),
    "[aiter] shape M:24, N:768, K:512 q_dtype_w:torch.int8, found padded_M: 32, N:768, K:512 is "
    "tuned, in /a8w8_bpreshuffle_tuned_gemm.csv! libtype is ck!": (
        *(LINEAR, "i8/i8/bf16+rowwise+preshuffled16x16", "rcr"),
    ),
    f"{AITER} dtype='torch.float16' otype='torch.float32' bias=True, scaleAB=False, "
    f"bpreshuffle=False, {NOT_FOUND.format('bf16_tuned_gemm')}": (
        *(LINEAR, "f16/f16/f32+bias", "rcr"),
    ),
    "[aiter] shape is B:6, M:24, N:768, K:512 dtype is bf16, not found tuned config in CKGEMM, "
    "will use default config!": (GemmShape(24, 768, 512, 6), "bf16", "rcr"),
    "[aiter] shape is B:6, M:24, N:768, K:512, not found tuned config in CKGEMM, will use default "
    "config!": (GemmShape(24, 768, 512, 6), "i8/i8/bf16+rowwise", "rcr"),
    EXPERTS.format("default", "", "'ActivationType.Silu'"): FNUZ_EXPERTS,
    EXPERTS.format("(a='x', b='y')", "'gfx942', 304, ", "<ActivationType.Silu: 0>"): FNUZ_EXPERTS,
    f"{FUSED} -F 4 -m 7": (LAYER, "f16+bias+Clamp", FIRST),
    f"{FUSED} -J 5": (LAYER, "f16+Relu", FIRST),
    f"{FUSED} --fusion_mode 6 --activMode 8": (LAYER, "f16+bias", FIRST),
    KEY: (LAYER, "f16", FIRST),
    OF_A_GRADIENT.format("B"): (ConvBwdDataShape.of(LAYER), "bf16", LAST),
    OF_A_GRADIENT.format("W"): (ConvBwdWeightShape.of(LAYER), "bf16", LAST),
    "4-6-7-9-1x3x3-8-6-5-7-1-0x0x0-1x1x1-1x1x1-0-NCDHW-INT8INT8INT32-F=Solver:a": (
        ConvShape(n=1, c=4, k=8, image=(6, 7, 9), filter=(1, 3, 3)),
        *("i8/i8/i32", "NGCDHW/GKCZYX/NGKDHW"),
    ),
    "- { rocblas_function: \"rocblas_hgemm_strided_batched\", transA: 'N', transB: 'T', M: 768, "
    "N: 24, K: 512, alpha: 1.0, beta: 0.0, batch_count: 6 }": (
        *(GemmShape(24, 768, 512, 6), "f16", "crr"),
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.log").write_text(text)
        return [(s, s.dtype, s.layout, s.calls) for s in ck_gen.read_shapes(tmp_path / "a.log")]

    return read


@pytest.mark.parametrize("line", LINES)
def test_each_line_among_other_text(read, line, caplog):
    assert read(f"ckProfiler is starting\n{line}\ndone\n") == [(*LINES[line], 1)]
    assert not caplog.text


@pytest.mark.parametrize(
    "text",
    [
        PROFILE,
        f"[rank0]: {PROFILE}\nsome text",
        "---\n" + yaml.dump(yaml.load(PROFILE, yaml.BaseLoader)),
        yaml.dump(yaml.safe_load(PROFILE)).replace("\n  transA", "\n\n# layout\n  transA"),
        yaml.dump(yaml.safe_load(PROFILE), default_flow_style=None, width=40),
        PROFILE.replace("{ ", "{\n    ").replace(", ", ",\n    ").replace(" }", ",\n  }"),
        (PROFILE.replace("count: 12", "count: 4") + "\n") * 3,
    ],
)
def test_a_profile_in_any_style_of_yaml(read, text):
    assert read(text) == [(LINEAR, "bf16", "rcr", 12)]


def test_a_profile_has_the_scales_and_the_bias(read):
    text = re.sub(r"(scale[AB]): 0", r"\1: 2", PROFILE).replace("vector: false", "vector: true")
    assert read(text) == [(LINEAR, "bf16+rowwise+bias:f32", "rcr", 12)]


@pytest.mark.parametrize(
    "line",
    [
        re.sub(r" (\w+)", r" '\1'", BENCH),
        re.sub(r" (\w+)", r" “\1”", BENCH),
        BENCH.replace("--transA T", '--transA="T"'),
        BENCH.replace("--", "\N{EN DASH}"),
        f"subprocess.run({BENCH.split()})",
        '{"log": "' + BENCH + '\\n", "stream": "stderr"}',
        f"\x1b[32m{BENCH}\x1b[0m",
        f"{BENCH}  # or -m 1",
        f"{BENCH}; head -n 5 out",
        BENCH.replace(" --transA", " \\\n> --transA"),
        f"- name: a step\n  run: {BENCH}\n  then: other -n 99",
        f"{BENCH} 2>&1 | grep -m 1 Gflops",
    ],
)
def test_a_command_as_scripts_and_people_write_it(read, line):
    assert read(line) == [(LINEAR, "bf16", "rcr", 1)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("hipblaslt-bench --api_method c -m 768 -n 24 -k 51\n", "seems cut off"),
        (BENCH.partition(" --transB")[0], "no line break"),
        (BENCH.replace("T", "$TRANSPOSE"), "no plain value after --transA"),
        (BENCH.replace("768", "1,768"), "no plain value after -m"),
        (f"[LogCmdConvolution] {FUSED.replace('CBAInfer', 'conv')}", "seems cut off"),
        (f"[LogCmdFusion] {FUSED} -F 4", "neither the true type"),
        (f"{FUSED} -F 0", "batch normalization"),
        (f"{FUSED} -F 4 -m 8", "--activMode other than"),
        (PROFILE.partition(", b_type")[0] + " }", "lacks a type"),
        (PROFILE[:-3], "cut off, or no valid YAML"),
        (PROFILE.replace("M: 768", "M: [1, 2]"), "lists in the place"),
        ('- { rocblas_function: "rocblas_sgemv", M: 1, N: 1 }', "is not a GEMM"),
        (KEY.partition("=")[0], "cut off"),
        (KEY.replace("=", "_ciFP8="), "_ciFP8 in its key"),
        (KEY.replace("-21-", "-20-"), "its output isn't"),
        (AITER, "cut off"),
        (f"{AITER}, {NOT_FOUND.format('own')}", "says the GEMM's types"),
        (EXPERTS.format("default", "", "Silu")[:70], "cut off"),
        ("ckProfiler gemm 1 3 1 2 0 0 24 768 512 -1 -1", "takes 12 or 14 numbers"),
        ("ckProfiler gemm 9 3 1 2 0 0 24 768 512 -1 -1 -1", "a data type"),
        ("ckProfiler gemm $TYPE 3 1 2 0 0 24 768 512 -1 -1 -1", "is no number"),
        ("ckProfiler softmax 1 1", "not an operation"),
        (f"ckProfiler grouped_conv_fwd 2 1 0 0 1 0 1 {CONV_SIZES}1", "two sides differ"),
    ],
)
def test_what_might_be_misread_is_skipped_with_its_cause(read, caplog, line, cause):
    assert read(f"{BENCH}\n{line}") == [(LINEAR, "bf16", "rcr", 1)]
    assert "skipped 1 line, first at" in caplog.text and "a.log:2: " in caplog.text
    assert cause in caplog.text


def test_a_whole_row_of_tunable_op_needs_no_line_break(read):
    row = "GemmTunableOp_Half_TN,tn_768_24_512_ld_512_512_768,"
    assert read(f"{row}Gemm_Rocblas_1,0.01\n{row}Default,0.01") == [(LINEAR, "f16", "rcr", 2)]


def test_aiters_lines_are_not_calls(read):
    line = f"{AITER}, {NOT_FOUND.format('a8w8_blockscale_tuned_gemm')}\n".replace(" ", "\xa0")
    assert read(line * 8) == [(LINEAR, BLOCK_SCALED, "rcr", 1)]


def test_the_counts_of_uniq_are_calls_but_line_numbers_are_not(read):
    assert read(f"    960 {BENCH}\n     5\t{BENCH}\n7:{BENCH}\n") == [(LINEAR, "bf16", "rcr", 962)]


def test_ckprofilers_split_and_gaps_are_kept(read):
    ((shape, *_),) = read("ckProfiler gemm_universal 1 1 0 1 0 1 24 768 512 1024 512 -1 4")
    assert (shape.requested_split_k, shape.strides) == (4, {"lda": 1024})


@given(st.sampled_from([*LINES, PROFILE]), st.integers(0, 200), st.text("0 -x,{['", max_size=3))
def test_no_damage_gives_a_traceback(read, line, place, junk):
    try:
        assert read(f"{line[:place]}{junk}{line[place + 2 :]}\n\n{BENCH}\n")
    except CkGenError:
        pytest.fail("one bad line must not lose the others")


def test_ckprofilers_arguments_are_those_of_its_source(pinned):
    sources = [file.read_text() for file in (pinned / "profiler/src").glob("profile_*.cpp")]
    by_name = {name: text for text in sources for name in re.findall(r'OP_NAME "(\w+)"', text)}
    names = {
        "K": "k",
        "StrideC": "ldc",
        "StrideE": "ldc",
        "KBatch": "split_k",
        "BatchCount": "batch",
    }
    for operation, form in ck_profiler._GEMMS.items():
        text, arguments = by_name[operation], form.arguments.split()
        counts = re.findall(r"argc != (\d+)", text)
        assert tuple(int(count) - 2 for count in counts) == form.counts, operation
        for name, place in re.findall(r"(\w+) += [^;]*?argv\[(\d+)\]", text):
            assert name not in names or arguments[int(place) - 2] == names[name], operation
    for operation, form in (ck_profiler._GEMMS | ck_profiler._CONVS).items():
        listed = re.search(r"enum struct \w+DataType\s*\{(.*?)\}", by_name[operation], re.DOTALL)
        enumerators = re.findall(r"(\w+),", listed[1].lower().replace("int8", "i8"))
        for number, dtype in form.types.items():
            types, _, computed = dtype.partition("+")
            words = [*(types.split("/") * 3)[:3], *filter(None, [computed])]
            assert enumerators[number] == "_".join(words), operation
