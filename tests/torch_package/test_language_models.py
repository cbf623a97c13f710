"""A package runs experts, grouped GEMMs and MX GEMMs on the emulator."""

import re
import sys

import pytest

import ck_gen
from tests.support.packages import command, installed
from tools.support.paths import ROOT
from tools.support.traces import ids_of_kernels

pytestmark = pytest.mark.toolchain

OTHER_SHAPES = """token,model_dim,inter_dim,expert,topk,M,N,K,n_groups,dtype,layout
21,128,192,4,2,,,,,f8/f8/bf16+rowwise,
18,256,192,6,3,,,,,f8/f8/bf16+scale1x128x128,
9,100,64,4,1,,,,,i8/i8/bf16+rowwise+geglu+doweight_stage1,
,,,,,21,96,512,,f4/f4/bf16+mx+bias,rcr
,,,,,5,64,256,,f8/f8/bf16+mx,rcr
,,,,,33,128,768,,f4/f4/bf16+mx+preshuffled16x32,rcr
,,,,,16,40,64,3,bf16,rcr
"""
# The blocks of the stages differ in fp8, so that each sorts for itself.
QUICKEST = {
    "moe": {
        "bf16+stage1": "16x16x32",
        "bf16+stage2": "16x16x32",
        "f8/f8/bf16+rowwise+stage1": "16x16x128",
        "f8/f8/bf16+rowwise+stage2": "32x16x128",
    },
    "gemm": {"f4/f4/bf16+mx": "32x32x256"},
    "grouped_gemm": {"bf16": "16x16x32"},
}


def assert_serves(environment, chosen):
    tests = "--noconftest", "-s", "tests/torch_package/language_models_on_the_emulator.py"
    emulated = "emulate", "--arch=gfx950", sys.executable, "-m", "pytest"
    printed = command(*emulated, *tests, "-k", chosen, cwd=ROOT, env=environment)
    print(printed)
    assert " passed" in printed


def test_with_one_instance_for_each_signature(pinned, tmp_path):
    kernels = [
        ck_gen.derive(arch="gfx950", op=op, dtype=dtype, layout="rcr", tile=tile, pipeline="v1")
        for op, tiles in QUICKEST.items()
        for dtype, tile in tiles.items()
    ]
    catalog = ck_gen.load(*kernels, arch="gfx950")
    (tmp_path / "few.json").write_text(ck_gen.listing(catalog, "json"))
    options = "few.json", "--arch=gfx950", "--name=llm", "--ck", pinned
    assert_serves(installed(tmp_path, *options), "not wide")
    library = (tmp_path / "site/llm/libllm_launcher.so").read_text("latin-1")
    traced = ids_of_kernels(set(re.findall(r"\0(_Z\w+\.kd)(?=\0)", library)), catalog, tmp_path)
    assert sorted(traced) == sorted([entry.id] for entry in catalog)


@pytest.mark.wide
def test_from_the_models_own_shapes(pinned, tmp_path):
    import torch

    from tests.torch_package.language_models import GroupedLinear, MixtralLayer

    tokens, offsets = torch.randn(21, 128).bfloat16(), torch.zeros(4, dtype=torch.int32)
    rows = torch.randn(70, 64).bfloat16().requires_grad_()
    shapes = [
        *ck_gen.shapes_of(MixtralLayer().bfloat16(), tokens),
        *ck_gen.training_shapes_of(GroupedLinear().bfloat16(), rows, offsets),
    ]
    (tmp_path / "models.csv").write_text(ck_gen.shapes_csv(shapes))
    (tmp_path / "others.csv").write_text(OTHER_SHAPES)
    options = "--shapes=models.csv", "--shapes=others.csv", "--arch=gfx950", "--name=llm"
    assert_serves(installed(tmp_path, *options, "--ck", pinned), "")
