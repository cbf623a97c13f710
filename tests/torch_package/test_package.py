"""`package` with the real compiler. The wheel is installed and used as a model's CI would."""

import re
import shutil
import sys

import pytest

import ck_gen
from tests.support.packages import command, installed
from tools.support.hip_stub import build_stub
from tools.support.paths import ROOT
from tools.support.toolchain import run

pytestmark = pytest.mark.toolchain

OTHER_SHAPES = """M,N,K,dtype,layout,C,D,H,W,Z,Y,X,pad
32,128,128,bf16,rcr
16,128,8192,bf16+bias,rcr
32,128,128,bf16+bias+Relu,rcr
,2,8,bf16,NCHW,8,,1,12,,1,3,0x1
,1,8,bf16,NDHWC,8,4,4,4,3,3,3,1
"""
GATE = """
#pragma once
#include "bounds.hpp"
namespace own { struct Gate {
    float factor;
    template <class E, class C, class D>
    __host__ __device__ void operator()(E& e, const C& c, const D& d) const {
        e = ck::type_convert<E>(float(c) * float(d) * factor + OFFSET);
    }
}; }
"""
SPEC = """
version = 2
[base]
dtype = "f16"
layout = "rcr"
tile = "16x32x64"
includes = ["gate.hpp"]
c_op = "own::Gate"
d_dtypes = ["f16"]
d_layouts = ["Row"]
"""
WITH_GATE = """
import torch, gated
a, b, d = (torch.randint(-2, 3, size).half() for size in [(16, 64), (32, 64), (16, 32)])
result = gated.linear(a, b, epilogue="own::Gate", ds=[d], state=[0.5])
assert torch.equal(result, a @ b.t() * d * 0.5 + 3)
try:
    gated.linear(a, b, epilogue="own::Gate", ds=[d])
except gated.UnservedError as error:
    print(error)
"""


QUANTIZED = """
import torch, eight_bit
def integers(*sizes):
    return torch.randint(1, 4, sizes).float()
m, n, k = 24, 256, 384
a, b = (integers(rows, k).sub(2).to(torch.float8_e4m3fnuz) for rows in (m, n))
for by_blocks, shuffled in [(False, True), (True, False), (True, True)]:
    of_a, of_b = (integers(m, 3), integers(2, 3)) if by_blocks else (integers(m, 1), integers(n, 1))
    left = a.float() * of_a.repeat_interleave(k // of_a.shape[1], 1)
    right = b.float() * torch.kron(of_b, torch.ones(n // len(of_b), k // of_b.shape[1]))
    weight = eight_bit.preshuffle(b) if shuffled else b
    for scales in (of_a, of_a.t().contiguous().t()):
        result = eight_bit.scaled_mm(
            a, weight.t(), scales, of_b.t(), out_dtype=torch.bfloat16, preshuffled=shuffled
        )
        print(torch.equal(result, (left @ right.t()).bfloat16()))
"""


@pytest.fixture(scope="module")
def toy(pinned, tmp_path_factory):
    from tests.torch_package import models

    folder = tmp_path_factory.mktemp("toy")
    (folder / "models.csv").write_text(ck_gen.shapes_csv(models.shapes()))
    (folder / "others.csv").write_text(OTHER_SHAPES)
    shapes = "--shapes=models.csv", "--shapes=others.csv"
    return installed(folder, *shapes, "--name=toy", "--ck", pinned)


def test_it_serves_pytorch_under_the_emulator(toy):
    tests = "-m", "pytest", "--noconftest", "-s", "tests/torch_package/under_the_emulator.py"
    assert " passed" in command("emulate", sys.executable, *tests, cwd=ROOT, env=toy)


def test_it_needs_nothing_of_ck_gen_and_no_particular_hip_or_pytorch(toy, tmp_path):
    program = """if True:
        import sys, torch, toy
        try:
            toy.mm(torch.ones(2, 2), torch.ones(2, 2))
        except toy.UnservedError as error:
            print("ck_gen" in sys.modules, error)
    """
    printed = run(sys.executable, "-c", program, cwd=tmp_path, env=toy)
    assert printed.startswith("False toy takes tensors on an AMD GPU, or on the CPU under")
    library = f"{toy['PYTHONPATH']}/toy/libtoy_launcher.so"
    needed = re.findall(r"NEEDED.*\[(?:lib)?([a-z_+]+)", run("readelf", "-d", library))
    assert set(needed) <= {"gcc_s", "m", "stdc++", "c", "ld"}
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    ops = "conv_bwd_data", "conv_bwd_weight", "conv_fwd", "gemm", "grouped_gemm", "moe"
    assert exported == [f"toy_{verb}{op}" for verb in ("choose_", "") for op in ops]


def test_for_a_gpu_it_takes_pytorchs_hip_and_stream_and_only_calls_what_a_graph_may(toy, tmp_path):
    program = """if True:
        import ctypes, sys, torch
        from tools.support.hip_stub import STREAM, import_on_stub
        toy, hip = import_on_stub("toy", sys.argv[1])
        empty = lambda *sizes: torch.empty(sizes).bfloat16()
        launches, stream = (ctypes.c_long.in_dll(hip, f"stub_{x}") for x in ("launches", "stream"))
        for call in [
            lambda: toy.linear(empty(32, 128), empty(128, 128), empty(128)),
            lambda: toy.linear(empty(16, 8192), empty(128, 8192), empty(128)),
            lambda: toy.conv1d(empty(2, 8, 12), empty(8, 8, 3), padding=1),
        ]:
            launches.value = stream.value = 0
            call()
            print(launches.value, stream.value == STREAM)
    """
    stub = build_stub(f"{toy['PYTHONPATH']}/toy/libtoy_launcher.so", tmp_path)
    printed = run(sys.executable, "-c", program, stub, cwd=ROOT, env=toy)
    assert printed.splitlines() == ["1 True", "2 True", "3 True"]


@pytest.mark.wide
def test_block_scales_and_preshuffled_weights(pinned, tmp_path):
    folders = "gemm_ab_scale", "gemm_blockscale_wp", "gemm_multiply_multiply_wp"
    chosen = "--id=720704e96936,74751cb4225b,b251a4705e40", *(f"--folder={x}" for x in folders)
    environment = installed(tmp_path, *chosen, "--name=eight_bit", "--ck", pinned)
    printed = command("emulate", sys.executable, "-c", QUANTIZED, cwd=tmp_path, env=environment)
    assert printed.split() == ["True"] * 6


def test_an_epilogue_of_the_users_is_called_with_its_tensor_and_its_state(pinned, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/gate.hpp").write_text(GATE)
    (tmp_path / "own/bounds.hpp").write_text(
        '#include "ck/utility/type_convert.hpp"\n#define OFFSET 3'
    )
    (tmp_path / "own/spec.toml").write_text(SPEC)
    environment = installed(tmp_path, "own/spec.toml", "--name=gated", "--ck", pinned)
    shutil.rmtree(tmp_path / "own")
    printed = command("emulate", sys.executable, "-c", WITH_GATE, cwd=tmp_path, env=environment)
    assert "doesn't have as many numbers as its epilogue" in printed
