"""`inductor --prebuilt` with a stand-in compiler, whose programs say what the test tells them."""

import re
import zipfile

import pytest

import ck_gen
from ck_gen import CkGenError, ConvShape, GemmShape
from ck_gen.ck.gpus import find_gpu
from ck_gen.inductor.forms import forms_asked_by

WRONG = 'echo "wrong: $1: 3 of 4 values differ"; exit 1'
DECLINES = 'for p; do echo "declined: $p"; done; exit 3'
F16_GEMMS = "family=universal_gemm", "dtype=f16", "padding=Default"


@pytest.fixture
def prebuilt(package, compiler, monkeypatch):
    """The forms of each M of a tile."""
    monkeypatch.setenv("GPU", "gfx942")

    def build(**options):
        module = package(prebuilt=True, compiler=compiler, derived=False, **options)
        ops = module("universal_gemm.gen_instances").gen_ops_library()
        return {op.m_per_block: op.prebuilt for op in ops}

    return build


@pytest.mark.parametrize(
    ("dtype", "forms"),
    [
        ("", "plain"),
        ("bf16+Relu", "plain"),
        ("bf16+bias+Relu", "bias plain"),
        ("f16+Bilinear+f16+Row", "bias plain"),
        ("f8/f8/bf16+tensorwise", "tensorwise"),
        ("f8/f8/bf16+tensorwise+bias", "tensorwise+bias"),
        ("f8/f8/bf16+rowwise", "rowwise"),
        ("f8/f8/bf16+rowwise+bias", "rowwise+bias"),
    ],
)
def test_a_shape_asks_for_the_forms_that_inductor_may_give_it(dtype, forms):
    assert forms_asked_by([GemmShape(1, 1, 1, dtype=dtype)], find_gpu("gfx942")) == set(
        forms.split()
    )


def test_shapes_narrow_the_forms(prebuilt):
    assert set(prebuilt(where=F16_GEMMS).values()) == {("plain", "bias")}
    shape = GemmShape(8192, 8192, 512, dtype="f16", layout="rcr")
    assert set(prebuilt(shapes=[shape]).values()) == {("plain",)}


def test_the_build_and_the_wheel_say_what_was_prebuilt(cli, compiler, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,dtype,layout\n8192,8192,512,f16+bias,rcr\n")
    options = "--shapes", tmp_path / "s.csv", "--top=1", "--compiler", compiler
    ended = cli("inductor", "--prebuilt", *options, "-o", tmp_path / "dist", GPU="gfx942")
    said = r"with HIP 6.6, right on .*\n  universal_gemm f16 rcr: (\d) plain, \1 bias\n"
    assert re.search(said, ended.stderr)
    with zipfile.ZipFile(ended.stdout.strip()) as wheel:
        (about,) = (name for name in wheel.namelist() if name.endswith("METADATA"))
        assert b"on gfx942, prebuilt with HIP 6.6 by ck-gen" in wheel.read(about)


@pytest.mark.parametrize("script", [WRONG, DECLINES])
def test_only_what_is_right_is_offered(prebuilt, tmp_path, caplog, script):
    tiles = set(prebuilt(where=F16_GEMMS))
    (tmp_path / "driver-256").write_text(script)
    assert set(prebuilt(where=F16_GEMMS)) == tiles - {256} != tiles
    assert "is left out in the form bias" in caplog.text
    offered = ck_gen.load(tmp_path / "dist/ck4inductor.json")
    assert {entry.typed.m_per_block for entry in offered} == tiles - {256}

    with pytest.raises(CkGenError, match="no op was shown to be right"):
        prebuilt(where=[*F16_GEMMS, "m_per_block=256"])


def test_it_never_prebuilds_everything_unasked(cli, tmp_path):
    assert "choose some" in cli("inductor", "--prebuilt", "-o", tmp_path, status=2).stderr
    assert "--lean needs --prebuilt" in cli("inductor", "--lean", "-o", tmp_path, status=2).stderr


def test_a_shape_that_loses_all_its_ops_is_an_error(prebuilt, tmp_path):
    # The other tiles have pipelines that need more steps along K.
    shapes = [GemmShape(8192, 8192, k, dtype="f16", layout="rcr") for k in (512, 64)]
    (tmp_path / "driver-128").write_text(WRONG)
    with pytest.raises(CkGenError, match="no instance can run 8192x8192x64"):
        prebuilt(where=F16_GEMMS, shapes=shapes)
    assert set(prebuilt(where=F16_GEMMS, shapes=shapes, allow_unserved=True)) == {64, 256}


def test_a_1x1_convolution_gets_ops_that_inductor_takes(pinned, tmp_path):
    shape = ConvShape(n=32, c=256, k=64, image=(56, 56), filter=(1, 1), dtype="bf16", layout="NHWC")
    ck_gen.build_inductor_wheel(tmp_path, ck=pinned, shapes=[shape], top=3)
    offered = ck_gen.load(tmp_path / "ck4inductor.json")
    assert {entry.typed.specialization for entry in offered} == {"Default"} and len(offered) >= 3
