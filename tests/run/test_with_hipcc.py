"""Real machine code on the emulator."""

import os
import random
import re
import subprocess
import sys

import pytest

import ck_gen
from ck_gen.ck.flags import base_flags
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.emit.cpp import config_header
from ck_gen.emulator.architectures import ARCHITECTURES
from tests.support.machine_code import patched
from tools import emulate_examples
from tools.support import mutations, sample
from tools.support.paths import SOURCES, V3_FAMILIES
from tools.support.toolchain import HIPCC, run, small_instance

pytestmark = pytest.mark.toolchain

S_NOP = 0xBF800000


def emulate(*arguments):
    command = [sys.executable, "-m", "ck_gen", "emulate", f"--compiler={HIPCC}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


PRELOADED = "-mllvm -amdgpu-kernarg-preload-count=16"


@pytest.mark.parametrize(
    ("arch", "options"),
    [
        *((arch, "") for arch in (*ARCHITECTURES, "gfx1151")),
        *(("gfx942", f"{PRELOADED} --offload-compress"), ("gfx950", PRELOADED)),
        ("gfx12-generic", "-mcode-object-version=6"),
    ],
)
def test_a_kernel_computes_what_the_cpu_does(arch, options, tmp_path):
    source, program = SOURCES / "host_and_device.hip", tmp_path / "program"
    flags = "-x", "hip", "-std=c++20", "-O3", f"--offload-arch={arch}", *options.split()
    run(HIPCC, *flags, source, "-o", program)
    done = emulate(f"--arch={arch}", program)
    assert re.fullmatch(r"0 of \d{5} differ\n", done.stdout), done.stdout + done.stderr


@pytest.mark.parametrize("arch", ["gfx942", "gfx950", "gfx1201"])
def test_a_gpus_conversions_give_what_cks_software_does(arch, pinned, tmp_path):
    (tmp_path / "ck").mkdir()
    (tmp_path / "ck/config.h").write_text(config_header(find_tree(pinned), [find_gpu(arch)]))
    flags = *base_flags(find_gpu(arch)), "-I.", f"-I{pinned}/include"
    run(HIPCC, *flags, SOURCES / "conversions.hip", "-o", "program", cwd=tmp_path)
    done = emulate(f"--arch={arch}", tmp_path / "program")
    assert done.stdout == "agrees\n" * 9, done.stderr


def test_a_hip_call_that_is_not_emulated_stops_the_program(tmp_path):
    (tmp_path / "a.hip").write_text(
        "#include <hip/hip_runtime.h>\nint main() { hipDeviceReset(); }"
    )
    run(HIPCC, "-x", "hip", "a.hip", "-o", "a", cwd=tmp_path)
    done = emulate(tmp_path / "a")
    assert (done.returncode, "doesn't know the function hipDeviceReset" in done.stderr) == (1, True)


def test_printf_in_a_kernel_is_unknown_and_not_a_fault(tmp_path):
    (tmp_path / "a.hip").write_text("""
        #include <hip/hip_runtime.h>
        __global__ void kernel(int n) { printf("%d", n); }
        int main() { kernel<<<1, 1>>>(1); }
    """)
    run(HIPCC, "-x", "hip", "-O2", "--offload-arch=gfx1201", "a.hip", "-o", "a", cwd=tmp_path)
    assert "doesn't know printf" in emulate("--arch=gfx1201", tmp_path / "a").stderr
    assert (
        "gfx1201, where that for gfx942 was expected; name that GPU"
        in emulate(tmp_path / "a").stderr
    )


def test_the_programs_that_a_program_starts_are_emulated_too(tmp_path):
    source, program = SOURCES / "host_and_device.hip", tmp_path / "program"
    run(HIPCC, "-x", "hip", "-std=c++20", "-O3", "--offload-arch=gfx942", source, "-o", program)
    done = emulate("sh", "-c", '"$0" && "$0"', program)
    assert re.fullmatch(r"(0 of \d{5} differ\n){2}", done.stdout), done.stdout + done.stderr
    escaped = emulate("sh", "-c", 'env -u LD_PRELOAD "$0"; true', program)
    assert (escaped.returncode, "no HIP call reached the emulator" in escaped.stderr) == (1, True)


@pytest.mark.wide
def test_one_of_cks_examples_passes_its_own_verification(pinned, tmp_path):
    example = "01_gemm/gemm_xdl_fp8"
    program = emulate_examples.built(example, "gfx942", pinned, tmp_path)
    assert emulate_examples.why_not_passed(program, example, "gfx942") == ""


@pytest.mark.parametrize(
    ("arch", "folder", "family"),
    [
        ("gfx90a", "gemm_universal_batched", "batched_gemm"),
        # In CI, the package for language models runs on gfx950.
        pytest.param("gfx950", "gemm_universal_batched", "batched_gemm", marks=pytest.mark.wide),
        pytest.param("gfx950", "gemm_ab_scale", "gemm_block_scale", marks=pytest.mark.wide),
        ("gfx1100", "grouped_conv2d_fwd", "wmma_conv_fwd"),
        ("gfx1201", "gemm_multiply_multiply", "wmma_gemm_multi_d"),  # it has a race without fences
    ],
)
def test_an_instance_is_right_on_each_other_architecture(pinned, arch, folder, family):
    library = ck_gen.load(ck=pinned, arch=arch, folders=[folder]).select(family=family)
    soonest = min(library.runnable(), key=lambda entry: (sample.compile_cost(entry), entry.id))
    (result,) = ck_gen.verify(library.select(ids=soonest.id), compiler=HIPCC).results
    assert (result.status, result.cause, result.declined) == ("right", "", ())


def test_a_seeded_sample_is_right_and_a_kernel_without_loads_is_wrong(real, pinned):
    choose = random.Random(0).choice
    small = real.keep(lambda entry: entry.typed and sample.compile_cost(entry) <= 8)
    good = [choose(small.select(family=name).entries).typed for name in V3_FAMILIES]
    row = min(
        (
            row
            for row in mutations.stored()
            if row.get("verified") == "wrong" and row["base"] in real
        ),
        key=lambda row: sample.compile_cost(real[row["base"]]),
    )
    without_loads = mutations.kernel_of(row, real)
    catalog = ck_gen.load(*good, without_loads, ck=pinned)
    report = ck_gen.verify(catalog, compiler=HIPCC)
    results = {catalog[result.id].typed: result for result in report.results}
    assert report.device == "cpu"
    assert [(results[kernel].cause, results[kernel].declined) for kernel in good] == [("", ())] * 3
    assert results[without_loads].status == "wrong"


def test_quantized_gemms_and_merged_groups_are_right(libraries):
    library = libraries("gfx942")
    quantized = library.select("tile=16x64x128", family="gemm_block_scale_preshuffled")
    merged = library.select("merged_groups=8", "dtype=f16", "layout=NHWGC/*", "conv=Default")
    catalog = library.select(ids=[quantized.entries[0].id, merged.entries[0].id])
    results = ck_gen.verify(catalog, compiler=HIPCC).results
    assert [(result.status, result.cause, result.declined) for result in results] == [
        ("right", "", ())
    ] * 2


def test_the_classic_gemm_declines_the_partial_tile_along_k_that_it_would_drop(libraries):
    unpadded = ("tile=32x64x32", "dtype=f16", "layout=rcr", "padding=Default", "pipeline=v1")
    catalog = libraries("gfx942").select(*unpadded, family="classic_gemm")
    catalog = catalog.select(ids=catalog.entries[0].id)
    whole, partial = ck_gen.GemmShape(32, 64, 64), ck_gen.GemmShape(32, 64, 72)
    (result,) = ck_gen.verify(catalog, [whole, partial], compiler=HIPCC).results
    assert (result.status, len(result.right), len(result.declined)) == ("right", 1, 1)
    assert (
        ck_gen.why_unsupported(catalog, whole),
        len(ck_gen.why_unsupported(catalog, partial)),
    ) == ({}, 1)


def test_an_output_of_8_gb_is_right_in_pieces_and_wrong_without(real, monkeypatch):
    catalog = real.select(ids=small_instance(real, "universal_gemm").id)
    statuses = []
    for without_pieces in "01":
        monkeypatch.setenv("CK_GEN_NO_LIMITS", without_pieces)
        statuses += [ck_gen.verify(catalog, "32768x128256x256", compiler=HIPCC).results[0].status]
    assert statuses == ["right", "wrong"]


def test_d_tensors_and_the_users_own_operations(real, pinned, tmp_path):
    (tmp_path / "own.hpp").write_text("""
        #pragma once
        #include "ck/utility/type_convert.hpp"
        namespace own {
        struct GatedSilu {
            template <class E, class C, class D0, class D1>
            __host__ __device__
            void operator()(E& e, const C& c, const D0& gate, const D1& bias) const {
                const float x = ck::type_convert<float>(c) / 16 + ck::type_convert<float>(bias);
                e = ck::type_convert<E>(x / (1 + expf(-x)) * ck::type_convert<float>(gate));
            }
        };
        }
    """)
    plain = small_instance(real, "batched_gemm").typed
    kernel = plain.vary(
        c_op="own::GatedSilu",
        d_dtypes=("f32", "bf16"),
        d_layouts=("Col", "Row"),
        c_vectors=(plain.c_vector, 1, plain.c_vector),
        includes=str(tmp_path / "own.hpp"),
    )
    (result,) = ck_gen.verify(ck_gen.load(kernel, ck=pinned), compiler=HIPCC).results
    assert (result.status, result.cause) == ("right", "")


def build_reproducer(real, pinned, entry, folder):
    text = ck_gen.reproducer(real, entry.id, file_name="a bug.cpp")
    (folder / "a bug.cpp").write_text(text)
    command = next(line for line in text.splitlines() if "hipcc" in line).removeprefix("//")
    env = {**os.environ, "CK_DIR": str(pinned), "PATH": f"{HIPCC.parent}:{os.environ['PATH']}"}
    run("sh", "-c", command, cwd=folder, env=env)
    return folder / "repro"


@pytest.mark.parametrize("family", ["batched_gemm", "grouped_conv_fwd"])
def test_a_reproducer_builds_by_its_own_command_and_is_right(real, pinned, family, tmp_path):
    program = build_reproducer(real, pinned, small_instance(real, family), tmp_path)
    done = emulate(program)
    assert (done.returncode, done.stdout.splitlines()[-1][:6]) == (0, "right:")
    assert subprocess.run([program], capture_output=True).returncode == 2


@pytest.fixture(scope="module")
def two_waves(real, pinned, tmp_path_factory):
    small = real.select("block_size=128", "tile=16x32x64", "dtype=bf16", "pipeline=v1")
    entry = small.select(family="universal_gemm").entries[0]
    return build_reproducer(real, pinned, entry, tmp_path_factory.mktemp("repro"))


@pytest.mark.parametrize(
    ("mnemonic", "change", "message"),
    [
        ("s_barrier", lambda _: S_NOP, "has a race on byte"),
        ("s_waitcnt vmcnt", lambda _: S_NOP, "doesn't wait for `buffer_load"),
        ("ds_write_b16", lambda dword: dword + 2, "values differ"),
        (r"buffer_load_dwordx\d", lambda dword: dword + 2, "values differ"),
        ("s_barrier", lambda _: 0xBF8D0000, "doesn't know this instruction: `s_sethalt"),
    ],
    ids=["no barrier", "no wait", "LDS offset", "buffer offset", "unknown instruction"],
)
def test_damaged_machine_code_is_caught(two_waves, mnemonic, change, message, tmp_path):
    assert emulate(two_waves).returncode == 0
    done = emulate(patched(two_waves, mnemonic, change, tmp_path))
    assert (done.returncode, message in done.stdout + done.stderr) == (1, True), done
