"""`make verify-layers`: verify each family's first choice for a dozen layers of real models.

A GEMM runs its layer's own K on a few tiles, and a convolution runs one image of its layer.
"""

import logging
import os
import sys

import attrs

import ck_gen
from ck_gen import ConvShape, GemmShape
from ck_gen.report import verified
from ck_gen.tuning.shortlist import Shortlist, Use
from tools.support.paths import FAMILY_FOLDERS
from tools.support.toolchain import HIPCC

GEMMS = {
    "Llama 3 8B, QKV, 16 tokens": GemmShape(16, 6144, 4096),
    "Llama 3 8B, down projection, 2,048 tokens": GemmShape(2048, 4096, 14336),
    "Llama 3 8B, LM head, 1 token": GemmShape(1, 128256, 4096),
    "Llama 3 70B, gate and up on 8 GPUs, 512 tokens": GemmShape(512, 7168, 8192),
    "Qwen2.5 7B, down projection, 100 tokens": GemmShape(100, 3584, 18944),
    "DeepSeek V3, up projection of KV, 128 tokens": GemmShape(128, 32768, 512),
    "ViT-B/16, MLP, 8 images": GemmShape(1576, 3072, 768),
    "BERT large, attention output, 4,096 tokens": GemmShape(4096, 1024, 1024),
}
CONVOLUTIONS = {
    "ResNet-50, stem": ConvShape(n=32, c=3, k=64, image=(224, 224), filter=7, stride=2, pad=3),
    "ResNet-50, 3x3 of stage 3": ConvShape(n=32, c=256, k=256, image=(14, 14), filter=3, pad=1),
    "ResNet-50, 1x1 of stage 4": ConvShape(n=32, c=2048, k=512, image=(7, 7), filter=1),
    "MobileNetV2, depthwise": ConvShape(
        n=32, c=1, k=1, groups=192, image=(28, 28), filter=3, pad=1
    ),
}
QUANTIZED = ("a_dtype=f8_fnuz", "c_dtype=bf16", "layout=rcr")
CHANNELS_LAST = ("dtype=f16", "layout=NHWGC/*")
# These are the families of gfx942.
CONDITIONS = {
    **dict.fromkeys(
        ("universal_gemm", "batched_gemm", "classic_gemm"), ("dtype=bf16", "layout=rcr")
    ),
    **dict.fromkeys(("gemm_multi_d", "gemm_preshuffled"), QUANTIZED),
    **dict.fromkeys(("gemm_block_scale", "gemm_block_scale_preshuffled"), QUANTIZED),
    **dict.fromkeys(("grouped_conv_fwd", "classic_conv_fwd", "large_conv_fwd"), CHANNELS_LAST),
}


def first_choices(library):
    """Each id with its layer."""
    for family, conditions in CONDITIONS.items():
        instances = library.select(*conditions, family=family)
        layers = CONVOLUTIONS if "conv" in family else GEMMS
        for name, ranked in zip(layers, ck_gen.rank(instances, layers.values(), 1), strict=True):
            if ranked.candidates:
                yield ranked.candidates[0].id, ranked.shape
            else:
                print(f"{family} has no instance for {name}: {ranked.why_none}")


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    library = ck_gen.load(folders=FAMILY_FOLDERS)
    uses = list(first_choices(library))
    chosen = library.select(ids=[id_ for id_, _ in uses])
    chosen = Shortlist(
        chosen.gpu,
        chosen.entries,
        context=chosen.context,
        uses=frozenset(Use(*use) for use in uses),
    )
    print(f"{len(uses)} first choices, of {len(chosen)} instances", flush=True)

    runs = [(chosen, ())]
    runs += [
        (library.select(ids=id_), [attrs.evolve(shape, n=1)])
        for id_, shape in uses
        if isinstance(shape, ConvShape)
    ]
    all_right = True
    for catalog, sizes in runs:
        os.environ["NO_EARLY_INLINING"] = "1"
        report = ck_gen.verify(catalog, sizes, compiler=HIPCC)
        print(*sizes, verified.table(report) + verified.summary(report), sep="\n", flush=True)
        all_right &= report.ok
    return not all_right


if __name__ == "__main__":
    sys.exit(main())
