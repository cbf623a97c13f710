"""Everything that ck-gen knows about GPUs."""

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
    unbuilt_sources: tuple[str, ...]
    """Patterns of the file names that CK's build leaves out for this GPU."""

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

GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu(
            name="gfx90a",
            fp8="fnuz",
            switches=("CK_USE_XDL", "CK_USE_FNUZ_FP8"),
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx", "_tf32_", *_FP8_GEMMS),
        ),
        Gpu(
            name="gfx942",
            fp8="fnuz",
            switches=("CK_USE_XDL", "CK_USE_FNUZ_FP8", "CK_USE_GFX94"),
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx"),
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
            unbuilt_sources=(*_OPT_IN, "_wmma", "_tf32_"),
        ),
    )
}


def find_gpu(arch: str | None) -> Gpu:
    """The GPU of a name such as `gfx942` or `gfx942:sramecc+:xnack-`."""
    name = (arch or DEFAULT_ARCH).partition(":")[0].strip().lower()
    if name not in GPUS:
        raise UsageError(f"unknown GPU '{arch}'; the known ones are {', '.join(GPUS)}")
    return GPUS[name]
