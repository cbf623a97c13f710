"""`make emulate-examples`: run CK's own example programs on the emulator.

Each checks its result against CK's own reference, so nothing of ours but the emulator is involved.
The programs stay in build/examples, since compiling them takes ten minutes.
"""

import ck_gen
from ck_gen.ck.flags import base_flags
from ck_gen.ck.gpus import find_gpu
from ck_gen.emit import cpp
from tools.support.paths import ROOT
from tools.support.toolchain import HIPCC, run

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


def built(example):
    tree, gpu = ck_gen.fetch(), find_gpu("gfx942")
    program = FOLDER / example
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / "ck").mkdir(exist_ok=True)
        (FOLDER / "ck/config.h").write_text(cpp.config_header([gpu]))
        # As headers, CK's utility sources cost no compilation of their own.
        whole = program.with_suffix(".cpp")
        sources = [tree / f"example/{example}.cpp", *sorted(tree.glob("library/src/utility/*.cpp"))]
        whole.write_text("".join(f'#include "{source}"\n' for source in sources))
        folders = [f"-I{folder}" for folder in (FOLDER, tree / "include", tree / "library/include")]
        run(HIPCC, *folders, *base_flags(gpu), "-w", whole, "-o", program)
    return program
