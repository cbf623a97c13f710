"""Everything that ck-gen knows about GPUs."""

from collections.abc import Mapping
from typing import Literal

import attrs

from ck_gen.errors import UsageError

DEFAULT_ARCH = "gfx942"
_DATA_TYPES = ("INT8", "FP8", "BF8", "FP16", "BF16", "FP32", "FP64")


@attrs.frozen(kw_only=True)
class Gpu:
    name: str
    fp8: Literal["fnuz", "ocp"]
    switches: tuple[str, ...]
    """The macros that CK's build defines for this GPU, beside those for data types."""
    device_macros: tuple[str, ...]
    """The macros that guard rows of CK's tables, and are defined only in the device pass."""
    wave_size: int = 64
    lds_bytes: int = 64 << 10
    k_per_lane: Mapping[str, tuple[int, int]] = attrs.field(eq=False)
    """For each compute type, how much of K one lane feeds to its matrix instruction: to the one
    that CK takes for short vectors, and to the widest."""
    unbuilt_sources: tuple[str, ...]
    """Patterns of the file names that CK's build leaves out for this GPU."""
    compute_units: int
    """Of the largest product with this chip."""
    f16_products_per_cycle: int = 512
    """Of the matrix cores of one compute unit."""
    has_direct_load: bool = False
    split_k_types: tuple[str, ...] = ("f16", "bf16", "f32", "i32")
    """The output types that it can add to atomically."""

    @property
    def is_rdna(self) -> bool:
        """RDNA runs CK's XDL operations on WMMA instructions, which have only one shape."""
        return "CK_USE_WMMA" in self.switches

    @property
    def macros(self) -> tuple[str, ...]:
        """The content of `ck/config.h`."""
        return (*(f"CK_ENABLE_{name}" for name in _DATA_TYPES), *self.switches)


_OPT_IN = ("_dl", "_dpp", "mha")
_FP8_GEMMS = (
    "gemm_xdl_universal.*_f8_",
    "gemm_multiply_multiply.*_f8_",
    "universal_preshuffle.*_f8_f8_",
)

_NO_BF16 = ("f16", "f32", "i32")
_MFMA = {"f16": (4, 4), "bf16": (4, 4), "f32": (1, 1), "f64": (1, 1)}
_FNUZ = {"f8_fnuz": (8, 8), "bf8_fnuz": (8, 8)}
_WMMA = {"f16": (8, 8), "bf16": (8, 8), "i8": (8, 8)}

GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu(
            name="gfx908",
            fp8="fnuz",
            switches=("CK_USE_XDL",),
            device_macros=("__gfx908__", "__gfx9__"),
            k_per_lane={"f16": (4, 4), "bf16": (2, 2), "f32": (1, 1), "i8": (4, 4), **_FNUZ},
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx", "_tf32_", *_FP8_GEMMS),
            compute_units=120,
            split_k_types=_NO_BF16,
        ),
        Gpu(
            name="gfx90a",
            fp8="fnuz",
            switches=("CK_USE_XDL", "CK_USE_FNUZ_FP8"),
            device_macros=("__gfx90a__", "__gfx9__"),
            k_per_lane=_MFMA | _FNUZ | {"i8": (4, 4)},
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx", "_tf32_", *_FP8_GEMMS),
            compute_units=110,
            split_k_types=_NO_BF16,
        ),
        Gpu(
            name="gfx942",
            fp8="fnuz",
            switches=("CK_USE_XDL", "CK_USE_FNUZ_FP8", "CK_USE_GFX94"),
            device_macros=("__gfx942__", "__gfx94__", "__gfx9__"),
            k_per_lane=_MFMA | _FNUZ | {"tf32": (2, 2), "i8": (8, 8)},
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx"),
            compute_units=304,
            f16_products_per_cycle=1024,
        ),
        Gpu(
            name="gfx950",
            fp8="ocp",
            switches=(
                "CK_USE_XDL",
                "CK_USE_OCP_FP8",
                "CK_USE_GFX94",
                "CK_USE_NATIVE_MX_SUPPORT",
                "CK_GFX950_SUPPORT",
            ),
            device_macros=("__gfx950__", "__gfx94__", "__gfx9__"),
            lds_bytes=160 << 10,
            k_per_lane=_MFMA
            | {"f16": (4, 8), "bf16": (4, 8), "i8": (8, 16), "f8_ocp": (8, 32), "bf8_ocp": (8, 32)},
            unbuilt_sources=(*_OPT_IN, "_wmma", "_tf32_"),
            compute_units=256,
            f16_products_per_cycle=2048,
            has_direct_load=True,
        ),
        Gpu(
            name="gfx1100",
            fp8="fnuz",
            switches=("CK_USE_XDL", "CK_USE_WMMA"),
            device_macros=("__gfx1100__", "__gfx11__"),
            wave_size=32,
            k_per_lane=_WMMA,
            unbuilt_sources=(*_OPT_IN, "_mx", "_tf32_", *_FP8_GEMMS, "gemm_wmma_universal.*_f8_"),
            compute_units=96,
            f16_products_per_cycle=256,
            split_k_types=(),
        ),
        Gpu(
            name="gfx1201",
            fp8="ocp",
            switches=("CK_USE_XDL", "CK_USE_WMMA", "CK_USE_WMMA_FP8", "CK_USE_OCP_FP8"),
            device_macros=("__gfx1201__", "__gfx12__"),
            wave_size=32,
            k_per_lane=_WMMA | {"f8_ocp": (8, 8), "bf8_ocp": (8, 8)},
            unbuilt_sources=(*_OPT_IN, "_mx", "_tf32_"),
            compute_units=64,
        ),
    )
}


def find_gpu(arch: str | None) -> Gpu:
    """The GPU of a name such as `gfx942` or `gfx942:sramecc+:xnack-`."""
    name = (arch or DEFAULT_ARCH).partition(":")[0].strip().lower()
    if name not in GPUS:
        raise UsageError(f"unknown GPU '{arch}'; the known ones are {', '.join(GPUS)}")
    return GPUS[name]
