"""`make prebuilt-layers`: from the shapes of real layers to prebuilt ops that Inductor runs.

Each runs at its true size on the emulator. INDUCTOR_ARCH names another GPU than gfx942.
"""

import sys
import tempfile
from pathlib import Path

import ck_gen
from ck_gen.ck.gpus import find_gpu
from tools.inductor_sweep import run_cases
from tools.support import wheels
from tools.support.inductor_cases import case, conv, factors, scaled, tensor
from tools.support.toolchain import HIPCC, INDUCTOR_ARCH

FP8 = "f8_ocp" if find_gpu(INDUCTOR_ARCH).fp8 == "ocp" else "f8"
COLUMNS = "M,N,K,dtype,layout,batch,C,H,W,Y,X,pad"
# By name, the row of a layer and what PyTorch is called with.
LAYERS = {
    "Llama 3 8B's values": (
        "16,1024,4096,bf16,rcr",
        case("mm", *factors("bf16", "rc", (16, 1024, 4096))),
    ),
    "the same in fp8": (
        "16,1024,4096,f8/f8/bf16+rowwise,rcr",
        scaled("rowwise", "bf16", (16, 1024, 4096), dtype=FP8),
    ),
    "GPT-2's attention, with a bias": (
        "7,2304,768,f16+bias,rrr",
        case("addmm", tensor("f16", 2304), *factors("f16", "rr", (7, 2304, 768))),
    ),
    "ViT's scores": (
        "197,197,64,f16,rcr,12",
        case("bmm", *factors("f16", "rc", (197, 197, 64), batch=(12,))),
    ),
    "ResNet-50's classifier": (
        "8,1000,2048,f32,rcr",
        case("mm", *factors("f32", "rc", (8, 1000, 2048))),
    ),
    "ResNet-50's last 3x3": (
        ",2,512,f16,NHWC,,512,7,7,3,3,1",
        conv("f16", "nhwc", c=512, k=512, image=(7, 7)),
    ),
}


def main():
    cases = {name: called for name, (_, called) in LAYERS.items()}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "shapes.csv")
        table.write_text("\n".join([COLUMNS, *(row for row, _ in LAYERS.values())]))
        options = {"shapes": ck_gen.read_shapes(table), "top": 1, "arch": INDUCTOR_ARCH}
        wheel = ck_gen.build_inductor_wheel(folder, prebuilt=True, compiler=HIPCC, **options)
        site = wheels.install(wheel, Path(folder, "site"))
        right = 0
        for name, provenance, _, result in run_cases(site, cases, folder, Path(folder), cases):
            right += result == "right"
            print(f"{name}: {result}; {provenance}", flush=True)
    return right != len(cases)


if __name__ == "__main__":
    sys.exit(main())
