"""Seeded derived instances, and the layers of real models that CK's library can't run."""

import itertools
import math
import random

from ck_gen import CkGenError, ConvShape, GemmShape
from ck_gen.ck.gpus import find_gpu
from ck_gen.derivation.deriving import Derivation
from ck_gen.families import find_family
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.problems.dtypes import data_type
from tools.support.sample import kernel_cost

_GEMM_LAYOUTS = ("rcr", "rrr", "crr", "ccr")
_PLAIN = ("f16", "bf16", "f32", "f8/f8/bf16", "f8/f8/f16", "i8/i8/i32", "i8", "f16/f16/f32")
_FUSED = (
    *("f16+bias", "bf16+bias", "f32+bias", "bf16+bias+Gelu", "f16+bias+FastGelu"),
    *("bf16+bias+Relu", "f16+bias+Silu", "bf16+bias:f32", "i8/i8/i32+bias"),
)
_SCALED = ("f8/f8/bf16+rowwise", "i8/i8/bf16+rowwise", "f8/f8/f16+rowwise+bias+Gelu")
_ACTIVATED = ("bf16+Relu", "f16+Gelu", "bf16+Silu", "f16+FastGelu")
_CONV = ("f16", "bf16", "f32", "i8", "f8", "f16+bias", "bf16+bias+Relu", "f16+bias+Silu")
_LAST, _FIRST = ("NHWC", "NDHWC", "NWGC", "GNHWC"), ("NCHW", "NCDHW")
# Each family with its types and its layouts.
XDL = {
    "universal_gemm": ((*_PLAIN, *_ACTIVATED, "f16/f8/f16"), (*_GEMM_LAYOUTS, "rcc")),
    "gemm_multi_d": ((*_FUSED, *_SCALED), _GEMM_LAYOUTS),
    "batched_gemm": ((*_PLAIN, *_FUSED, *_SCALED), _GEMM_LAYOUTS),
    "grouped_conv_fwd": ((*_CONV, "bf16+Relu"), (*_LAST, *_FIRST)),
    "classic_gemm": (_PLAIN, _GEMM_LAYOUTS),
    "classic_conv_fwd": (_CONV, (*_LAST, *_FIRST)),
    "large_conv_fwd": (_CONV, _LAST),
    "gemm_preshuffled": (("f8/f8/bf16+rowwise+preshuffled16x16",), ("rcr",)),
    "gemm_block_scale": (("f8/f8/bf16+scale1x128x128",), ("rcr",)),
    "gemm_block_scale_preshuffled": (("f8/f8/bf16+scale1x128x128+preshuffled16x16",), ("rcr",)),
}
WMMA = {
    "wmma_gemm": ((*_PLAIN, *_ACTIVATED), _GEMM_LAYOUTS),
    "wmma_gemm_multi_d": ((*_FUSED, *_SCALED), _GEMM_LAYOUTS),
    "wmma_conv_fwd": (_CONV, _LAST),
    "batched_gemm": (_PLAIN, _GEMM_LAYOUTS),
}
COUNTS = {"gfx942": 62, "gfx90a": 14, "gfx1201": 12, "gfx1100": 12, "gfx950": 14}
_SIDES = (16, 32, 48, 64, 80, 96, 112, 128, 160, 192)
_DEPTHS = (16, 32, 48, 64, 96, 128, 192, 256)
_MOST_COMPILE_COST = 100

REAL_LAYERS = {
    "GPT-2, LM head": GemmShape(1024, 50257, 768, dtype="bf16", layout="rcr"),
    "GPT-2, gradient of the LM head": GemmShape(1024, 768, 50257, dtype="bf16", layout="rrr"),
    "GPT-2, MLP": GemmShape(8192, 3072, 768, dtype="bf16+bias+FastGelu", layout="rcr"),
    "BERT large, MLP": GemmShape(4096, 4096, 1024, dtype="f16+bias+Gelu", layout="rcr"),
    "BERT large, vocabulary": GemmShape(4096, 30522, 1024, dtype="f16+bias", layout="rcr"),
    "Llama 3 8B, reward head": GemmShape(512, 1, 4096, dtype="bf16", layout="rcr"),
    "Qwen2.5 7B, QKV, 16 tokens": GemmShape(16, 4608, 3584, dtype="bf16+bias", layout="rcr"),
    "Qwen2.5 7B, QKV in fp8": GemmShape(
        4096, 4608, 3584, dtype="f8/f8/bf16+rowwise+bias", layout="rcr"
    ),
    "ViT-B/16, attention": GemmShape(197, 64, 197, batch=768, dtype="f16", layout="rrr"),
    "DLRM, bottom MLP": GemmShape(8192, 512, 13, dtype="f32+bias+Relu", layout="rcr"),
    "ResNet-50, stem with folded norm": ConvShape(
        n=32, c=3, k=64, image=(224, 224), filter=7, stride=2, pad=3,
        dtype="f16+bias+Relu", layout="NHWC",
    ),
    "Stable Diffusion, UNet": ConvShape(
        n=2, c=320, k=320, image=(64, 64), filter=3, pad=1, dtype="f16+bias", layout="NCHW"
    ),
}  # fmt: skip


def one_of_each_family(arch):
    return seeded(arch, len(_families(arch)))


def _families(arch):
    return WMMA if arch.startswith("gfx1") else XDL


def seeded(arch, count=None):
    """Each family in turn, and within one, each type and layout in turn."""
    chance = random.Random(arch)
    families = _families(arch)
    # The families that most shapes need come twice as often.
    in_turn = itertools.cycle([*families, *list(families)[: len(families) // 2 - 1]])
    signatures = {
        family: [itertools.cycle(chance.sample(each, len(each))) for each in choices]
        for family, choices in families.items()
    }
    return [
        _with_some_tile(arch, family, signatures[family], chance)
        for family in itertools.islice(in_turn, count or COUNTS[arch])
    ]


def _with_some_tile(arch, family, signatures, chance):
    while True:
        dtype, layout = map(next, signatures)
        for _ in range(100):
            tile = chance.choice(_SIDES), chance.choice(_SIDES), chance.choice(_DEPTHS)
            keys = {"dtype": dtype, "layout": layout, "tile": tile}
            if "scale1x" not in dtype and "preshuffled" not in dtype:
                keys["alignment"] = chance.choice((16, 16, 16, 4, 2, 1))
            if issubclass(find_family(family), XdlV3):
                keys["pipeline"] = chance.choice(("v1", "v1", "v3"))
            try:
                kernel = Derivation(keys, find_gpu(arch), find_family(family)).instance()
            except CkGenError:
                continue
            if kernel.family == family and _compiles_soon(kernel, find_gpu(arch)):
                return kernel


def _compiles_soon(kernel, gpu):
    """The compiler's time grows with each value that a thread holds, and with each load."""
    work = kernel.m_per_block * kernel.n_per_block / kernel.block_size
    for each in kernel.operands():
        words = math.ceil(each.vector * data_type(each.dtype).bytes / 4)
        work += math.prod(each.per_thread) / each.vector * (words + 2)
    return kernel_cost(kernel) <= _MOST_COMPILE_COST and work <= gpu.registers_of_a_thread / 2
