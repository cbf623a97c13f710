"""`make emulate-examples`: run CK's own example programs on the emulator.

Each checks its result against CK's own reference, so nothing of ours but the emulator is involved.
The programs stay in build/examples, since compiling them takes ten minutes.
"""

import sys
import tempfile
from pathlib import Path

import ck_gen
from ck_gen.ck.flags import base_flags
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.emit import cpp
from tools.support.paths import ROOT
from tools.support.toolchain import HIPCC, emulated, run

FOLDER = ROOT / "build/examples"
# Verify on the CPU, take decimal inputs (or integers), don't time; then the sizes.
GEMM = "1 2 0 512 256 256 -1 -1 -1"
INTEGER_GEMM = "1 1 0 512 256 256 -1 -1 -1"
CONV = "1 2 0 2 2 2 64 32 3 3 9 9 2 2 1 1 1 1 1 1"
EXAMPLES = {
    "01_gemm/gemm_xdl_fp16": GEMM,
    "01_gemm/gemm_xdl_bf16": GEMM,
    "01_gemm/gemm_xdl_fp8": GEMM,
    "01_gemm/gemm_xdl_int8": INTEGER_GEMM,
    "01_gemm/gemm_xdl_fp16_v3": "1 2 0 64 64 2048 -1 -1 -1 2",
    "09_convnd_fwd/convnd_fwd_xdl_fp32": CONV,
}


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
        whole.write_text("".join(f'#include "{source}"\n' for source in sources))
        folders = [f"-I{each}" for each in (folder, tree / "include", tree / "library/include")]
        run(HIPCC, *folders, *base_flags(gpu), "-w", whole, "-o", program)
    return program


def why_not_passed(program, arguments):
    """An example also exits with 0 if its instance declines the problem, so a kernel must run."""
    with tempfile.TemporaryDirectory() as scratch:
        ended, emulation = emulated([program, *arguments.split()], Path(scratch))
    if ended.status != 0:
        return emulation.fault or emulation.unknown or ended.error
    return "" if emulation.kernels else "no kernel ran"


def main():
    failures = 0
    for example, arguments in EXAMPLES.items():
        cause = why_not_passed(built(example, ck_gen.fetch()), arguments)
        print(f"{example}: {cause or 'passes its own verification'}", flush=True)
        failures += bool(cause)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
