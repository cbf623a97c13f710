"""The real compilers. A test that needs one fails without it; it is never skipped."""

import os
import subprocess
from pathlib import Path

from ck_gen.ck.gpus import find_gpu
from ck_gen.compile.compiler import find_compiler
from ck_gen.run.devices import run_on
from ck_gen.run.helpers import emulator_setup
from tools.support.paths import ROOT

ROCM = Path(os.environ.get("ROCM_PATH") or ROOT / "build/rocm")
HIPCC = ROCM / "bin/hipcc"
CLANG = ROCM / "llvm/bin/clang++"
INDUCTOR_ARCH = os.environ.get("INDUCTOR_ARCH", "gfx942")
"""The GPU that PyTorch is made to see."""
SET_UPS = {
    "hipcc": [f"-DCMAKE_CXX_COMPILER={HIPCC}"],
    "hip language": [
        *("-DCMAKE_CXX_COMPILER=g++", f"-DCMAKE_HIP_COMPILER={CLANG}"),
        *(f"-DCMAKE_HIP_COMPILER_ROCM_ROOT={ROCM}", "-DCMAKE_HIP_ARCHITECTURES=gfx942"),
    ],
}
"""The two ways in which a CMake project compiles HIP."""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    lines = (done.stdout + done.stderr).splitlines()
    errors = [line for line in lines if "error" in line.lower()] or lines
    assert done.returncode == 0, "\n".join(line[:600] for line in errors[:20])
    return done.stdout


def cmake_build(source, build, set_up, *options):
    run("cmake", "-S", source, "-B", build, *SET_UPS[set_up], *options)
    return run("cmake", "--build", build, "-j2")


def emulated(command, folder, arch="gfx942"):
    setup = emulator_setup(find_compiler(HIPCC), find_gpu(arch))
    return run_on(setup, list(map(str, command)), folder, seconds=600)


def llvm(tool):
    return ROCM / "llvm/bin" / tool


def llvm_beside_objdump(tool):
    return llvm("llvm-objdump").resolve().with_name(tool)


def code_object(binary, scratch, arch="gfx942"):
    """The GPU code inside an object file or a shared library."""
    bundle, code = scratch / "bundle", scratch / "code"
    run(llvm("llvm-objcopy"), f"--dump-section=.hip_fatbin={bundle}", binary, scratch / "rest")
    run(
        llvm("clang-offload-bundler"),
        *("--unbundle", "--type=o", f"--input={bundle}", f"--output={code}"),
        f"--targets=hipv4-amdgcn-amd-amdhsa--{arch}",
    )
    return code


def device_assembly(binary, scratch, arch="gfx942"):
    return run(llvm("llvm-objdump"), "-d", code_object(binary, scratch, arch))


def kernel_names(binary, scratch):
    symbols = run(llvm("llvm-objdump"), "-t", code_object(binary, scratch)).split()
    return [symbol for symbol in symbols if symbol.endswith(".kd")]


def small_instance(catalog, family):
    """Small tiles on the simplest pipeline compile soonest."""
    small = ("m_per_block<=32", "n_per_block<=32", "dtype=bf16", "pipeline=v1")
    return catalog.select(*small, family=family).entries[0]


_NO_DEVICE = """
extern "C" hipError_t hipGetDevice(int*) { return hipSuccess; }
extern "C" hipError_t hipGetDeviceProperties(hipDeviceProp_t* p, int)
{ strcpy(p->gcnArchName, getenv("GPU")); return hipSuccess; }
extern "C" hipError_t hipDeviceGetAttribute(int* wave_size, hipDeviceAttribute_t, int)
{ *wave_size = strncmp(getenv("GPU"), "gfx1", 4) ? 64 : 32; return hipSuccess; }
extern "C" hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* n, const void*, int, size_t)
{ *n = 1; return hipSuccess; }
extern "C" void** __hipRegisterFatBinary(const void*) { return nullptr; }
extern "C" void __hipRegisterFunction() {}
extern "C" void __hipUnregisterFatBinary() {}
void* no_gpu_code;
"""


def host_program(text, binary, include_dirs):
    """Build CK's host code alone. The variable `GPU` then answers its questions to the device."""
    source = binary.with_suffix(".cpp")
    source.write_text(text + _NO_DEVICE, encoding="latin-1")
    run(
        *(CLANG, "-x", "hip", "--cuda-host-only", "--offload-arch=gfx942", "-std=c++20", "-w"),
        *(f"-I{folder}" for folder in include_dirs),
        *("-O0", "-c", source, "-o", f"{binary}.o"),
    )
    no_kernels = "-Wl,--unresolved-symbols=ignore-all,--defsym=__hip_gpubin_handle_=no_gpu_code"
    run("c++", f"{binary}.o", "-no-pie", no_kernels, "-o", binary)
    return binary
