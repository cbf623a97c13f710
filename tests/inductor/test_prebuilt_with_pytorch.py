"""A prebuilt wheel under real Inductor, with Inductor's own source and command."""

import re
import shutil
import subprocess

import pytest

import ck_gen
from ck_gen.io.cache import cache_dir
from tools.inductor_sweep import outcome, run_cases
from tools.support import inductor_cases, wheels
from tools.support.inductor_cases import SIZE, K, M, N, case, conv, factors, scaled, tensor
from tools.support.toolchain import HIPCC, code_object, run

pytestmark = pytest.mark.toolchain

GEMM, FP8, BATCHED, CONV = "847f2a2fe5d7", "05d845dd67c1", "d4891f64c0e0", "e3053081f439"
A, B = factors("bf16", "rc", SIZE)
MM = case("mm", A, B)
SERVED = {
    "mm": MM,
    "mm, sliced": case("mm", tensor("bf16", M, K, stride=(K + 24, 1)), B),
    "mm, split-K": case("mm", *factors("bf16", "rc", inductor_cases.DEEP), split_k=2),
    "mm, exact math": MM | {"settings": {"rocm.use_fast_math": False}},
    "addmm": case("addmm", tensor("bf16", N), A, B, alpha=0.5, beta=-2),
    "addmm, a whole bias": case("addmm", tensor("bf16", M, N, stride=(N + 8, 1)), A, B),
    "bmm": case("bmm", *factors("bf16", "rc", SIZE, batch=(2,))),
    "conv": conv("bf16", "nchw", window=(3, 2), image=(16, 9), stride=(2, 1), padding=(1, 0)),
    **{
        f"{kind}, {bias=}": scaled(kind, "bf16", SIZE, bias=bias)
        for kind in ("tensorwise", "rowwise")
        for bias in (False, True)
    },
}
DECLINED = {
    "a bias for each row": case("addmm", tensor("bf16", M, 1), A, B),
    "another type": case("mm", *factors("f16", "rc", SIZE)),
    "unoptimised": MM | {"settings": {"rocm.compile_opt_level": "-O0"}},
}


@pytest.fixture(scope="module")
def wheel(pinned, tmp_path_factory):
    folder, ids = tmp_path_factory.mktemp("prebuilt"), ",".join([GEMM, FP8, BATCHED, CONV])
    options = {"where": f"id={ids}", "prebuilt": True, "compiler": HIPCC, "device": "cpu"}
    return ck_gen.build_inductor_wheel(folder, ck=pinned, **options)


@pytest.fixture(scope="module")
def site(wheel):
    return wheels.install(wheel, wheel.parent / "site")


@pytest.fixture(scope="module")
def mm(site, tmp_path_factory):
    """The folder with its source and its inputs, and what Inductor would call."""
    folder = tmp_path_factory.mktemp("mm")
    (call,) = wheels.ask_inductor(site, [("prepare", MM, str(folder))])
    (folder / "k.cpp").write_text(call["source"])
    return folder, call


def test_each_form_is_right_and_any_other_is_declined(site, tmp_path):
    cases = SERVED | DECLINED
    ended = list(run_cases(site, list(cases), tmp_path, tmp_path, cases))
    expected = dict.fromkeys(SERVED, "right") | dict.fromkeys(DECLINED, "no candidate")
    assert {label: result for label, _, _, result in ended} == expected

    verified = {code_object(file, tmp_path).read_bytes() for file in objects_in(site, cache_dir())}
    for _, _, library, _ in ended[: len(SERVED)]:
        assert code_object(library, tmp_path).read_bytes() in verified


def objects_in(site, cache):
    names = [file.stem for file in site.glob("ck4inductor/include/ck4inductor/objects/*.s")]
    return [next(cache.rglob(f"{name}.o")) for name in names]


def test_another_process_compiles_it_for_inductors_cache_which_then_needs_no_wheel(
    wheel, mm, tmp_path, monkeypatch
):
    folder, call = mm
    elsewhere = wheels.install(wheel, tmp_path / "elsewhere")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    (library,) = wheels.ask_inductor(elsewhere, [("precompile", str(folder))])
    assert library.startswith(str(tmp_path / "cache"))
    shutil.rmtree(elsewhere)
    assert outcome(call, library, folder) == "right"
    assert not re.search("launch_|kernel_|make_", run("nm", "-D", "--defined-only", library))


def preprocessed(mm, *options):
    folder, call = mm
    compiler, rest = call["command"].replace("-o k.so", "").split(" ", 1)
    return run("sh", "-c", f"{compiler} {' '.join(options)} --cuda-host-only -E {rest}", cwd=folder)


@pytest.mark.parametrize("option", ["-DDEBUG_LOG=1", "-DGENERATE_CK_STANDALONE_RUNNER", "-Iother"])
def test_debugging_or_another_hip_gets_cks_own_headers(mm, option):
    folder, _ = mm
    (folder / "other/hip").mkdir(parents=True, exist_ok=True)
    (folder / "other/hip/hip_version.h").write_text(
        "#include_next <hip/hip_version.h>\n"
        "#undef HIP_VERSION_MINOR\n#define HIP_VERSION_MINOR 99\n"
    )
    text = preprocessed(mm, option)
    assert "GridwiseGemmMultiD" in text
    assert "ck4inductor/objects" not in text


def test_cks_own_headers_still_compile_in_this_wheel(mm):
    folder, call = mm
    assert "GridwiseGemmMultiD" not in preprocessed(mm)
    run("sh", "-c", f"{call['command']} -DDEBUG_LOG=1 --cuda-host-only -fsyntax-only", cwd=folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/* k_per_block */ 128", "/* k_per_block */ 64", "this op isn't prebuilt"),
        ("--offload-arch=gfx942", "--offload-arch=gfx90a", "generated for gfx942 only"),
    ],
)
def test_another_op_or_gpu_never_gets_a_prebuilt_kernel(mm, tmp_path, old, new, message):
    _, call = mm
    (tmp_path / "k.cpp").write_text(call["source"].replace(old, new))
    command = call["command"].replace(old, new)
    ended = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode and message in ended.stderr
