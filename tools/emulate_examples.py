"""`make emulate-examples`: run CK's own example programs on the emulator.

Each checks its result against CK's own reference, so nothing of ours is involved but the emulator,
and the edits that mend a known race.
The programs stay in build/examples, since compiling them takes half an hour.
"""

import sys
import tempfile
from pathlib import Path

import ck_gen
from ck_gen.ck.flags import base_flags
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.emit import cpp
from ck_gen.emit.patches.races import race_of
from ck_gen.emit.safeguards import Safeguards
from tools.support.paths import ROOT
from tools.support.toolchain import HIPCC, emulated, run

FOLDER = ROOT / "build/examples"
# Verify on the CPU, take decimal inputs (or integers), don't time; then the sizes.
GEMM = "1 2 0 512 256 256 -1 -1 -1"
INTEGER_GEMM = "1 1 0 512 256 256 -1 -1 -1"
CONV = "1 2 0 2 2 2 64 32 3 3 9 9 2 2 1 1 1 1 1 1"
SPLIT_GEMM = "1 2 0 64 64 2048 -1 -1 -1 2"
MX_GEMM = "1 2 0 0 256 256 512 -1 -1 -1 1 0 1"
# Then M, N, K and the strides of A, B and C, for each group.
GROUPED_GEMM = "1 1 0 70,130 128,64 64,256 64,256 64,256 128,64"
MOE = "1 1 0 256 512 64"  # N, K and the tokens
# Each with its arguments and its GPUs.
EXAMPLES = {
    "01_gemm/gemm_xdl_fp16": (GEMM, "gfx942"),
    "01_gemm/gemm_xdl_bf16": (GEMM, "gfx942 gfx950"),
    "01_gemm/gemm_xdl_fp8": (GEMM, "gfx942 gfx950"),
    "01_gemm/gemm_xdl_int8": (INTEGER_GEMM, "gfx942 gfx950"),
    "01_gemm/gemm_xdl_fp64": (GEMM, "gfx942"),
    "01_gemm/gemm_xdl_fp16_v3": (SPLIT_GEMM, "gfx942"),
    "01_gemm/gemm_xdl_lds_direct_load_fp32": (GEMM, "gfx942"),
    "01_gemm/gemm_xdl_lds_direct_load_fp16": (GEMM, "gfx950"),
    "09_convnd_fwd/convnd_fwd_xdl_fp32": (CONV, "gfx942"),
    "67_gemm_microscaling/gemm_mx_fp8": (MX_GEMM, "gfx950"),
    "67_gemm_microscaling/gemm_mx_fp4": (MX_GEMM, "gfx950"),
    "67_gemm_microscaling/gemm_mx_fp4_bpreshuffle": (
        "1 2 0 0 256 512 1024 -1 -1 -1 1 0 1",
        "gfx950",
    ),
    "67_gemm_microscaling/gemm_mx_fp6": (MX_GEMM, "gfx950"),
    "67_gemm_microscaling/gemm_mx_bf6": (MX_GEMM, "gfx950"),
    "15_grouped_gemm/grouped_gemm_multiple_d_xdl_fp16": (GROUPED_GEMM, "gfx942"),
    "65_gemm_multiply_multiply/moe_gemm1_xdl_fp8": (f"{MOE} 8 8", "gfx942"),
    "65_gemm_multiply_multiply/moe_gemm2_xdl_fp8": (MOE, "gfx942"),
    "65_gemm_multiply_multiply/moe_gemm1_xdl_fp8_blockscale": (MOE, "gfx942"),
    "65_gemm_multiply_multiply/moe_gemm2_xdl_fp8_blockscale": ("1 1 0 256 512 26", "gfx942"),
    "01_gemm/gemm_dpp_fp16": (GEMM, "gfx1100"),
    "01_gemm/gemm_wmma_fp16": (GEMM, "gfx1100 gfx1201"),
    "01_gemm/gemm_wmma_int8": (INTEGER_GEMM, "gfx1100 gfx1201"),
    "01_gemm/gemm_wmma_bf16_v3": (f"{GEMM} 1", "gfx1100 gfx1201"),
}


def mends(source, gpu, tree):
    """Where an example's kernel has a race, the emulator would stop at it."""
    entries = ck_gen.load(source, ck=tree, arch=gpu.name)
    safeguards = Safeguards(find_tree(tree), [gpu], "ck_gen")
    texts = [
        text for each in entries if race_of(each) for text in safeguards.pipelines(each).values()
    ]
    return "".join(texts)


def built(example, arch, tree, folder=FOLDER):
    gpu, folder = find_gpu(arch), folder / arch
    program = folder / example
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        (folder / "ck").mkdir(exist_ok=True)
        (folder / "ck/config.h").write_text(cpp.config_header(find_tree(tree), [gpu]))
        # As headers, CK's utility sources cost no compilation of their own.
        whole = program.with_suffix(".cpp")
        sources = [tree / f"example/{example}.cpp", *sorted(tree.glob("library/src/utility/*.cpp"))]
        includes = "".join(f'#include "{source}"\n' for source in sources)
        whole.write_text(mends(sources[0], gpu, tree) + includes)
        folders = [f"-I{each}" for each in (folder, tree / "include", tree / "library/include")]
        run(HIPCC, *folders, *base_flags(gpu), "-w", whole, "-o", program)
    return program


def why_not_passed(program, example, arch):
    """An example also exits with 0 if its instance declines the problem, so a kernel must run."""
    arguments, _ = EXAMPLES[example]
    with tempfile.TemporaryDirectory() as scratch:
        ended, emulation = emulated([program, *arguments.split()], Path(scratch), arch)
    if ended.status != 0:
        return emulation.fault or emulation.unknown or ended.error
    return "" if emulation.kernels else "no kernel ran"


def main():
    failures = 0
    for example, (_, gpus) in EXAMPLES.items():
        for arch in gpus.split():
            cause = why_not_passed(built(example, arch, ck_gen.fetch()), example, arch)
            print(f"{example} on {arch}: {cause or 'passes its own verification'}", flush=True)
            failures += bool(cause)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
