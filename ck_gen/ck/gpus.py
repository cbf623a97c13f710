"""Everything that ck-gen knows about GPUs."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import attrs

from ck_gen.ck import DEFAULT_ARCH
from ck_gen.errors import UsageError

_DATA_TYPES = ("INT8", "FP8", "BF8", "FP16", "BF16", "FP32", "FP64")


class MatrixInstruction(NamedTuple):
    """The matrix instructions that a GPU has for one type of inputs."""

    shapes: tuple[tuple[int, int], ...]
    """M and N of each."""
    short_k: int
    """How much of K one lane feeds to the instruction that CK takes for short vectors."""
    long_k: int
    """The same for the widest instruction."""
    sums_in: str = "f32"


@attrs.frozen(kw_only=True)
class Gpu:
    name: str

    # How CK builds for it.
    switches: tuple[str, ...]
    """The macros that CK's build defines for this GPU, beside those for data types."""
    device_macros: tuple[str, ...]
    """The macros that guard rows of CK's tables, and are defined only in the device pass."""
    unbuilt_sources: tuple[str, ...]
    """Patterns of the file names that CK's build leaves out for this GPU."""

    # What it can compute.
    instructions: Mapping[str, MatrixInstruction] = attrs.field(eq=False)
    fp8: Literal["fnuz", "ocp"]
    converts_any_fp8: bool = True
    """Whether CK runs a GEMM here whose fp8 input has no matrix instruction of its own."""
    split_k_types: tuple[str, ...] = ("f16", "bf16", "f32", "i32")
    """The output types that it can add to atomically."""
    has_direct_load: bool = False
    is_emulated: bool = False
    """Whether ck-gen's emulator knows its instructions."""

    # Its size.
    compute_units: int
    """Compute units of the largest card with this chip."""
    simds: int = 4
    """SIMDs in a compute unit."""
    vector_registers: int = 512
    """Registers for each lane of a SIMD, which the waves on it share."""
    f16_products_per_cycle: int = 512
    """What the matrix cores of one compute unit multiply in a cycle."""
    lds_bytes: int = 64 << 10
    wave_size: int = 64
    most_threads: int = 1024
    """The largest block."""

    @property
    def has_long_instructions(self) -> bool:
        return any(kind.long_k > kind.short_k for kind in self.instructions.values())

    @property
    def has_wmma(self) -> bool:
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
_SMALL = ((16, 16),)
_SQUARE = ((16, 16), (32, 32))
_ALL_SHAPES = (*_SQUARE, (4, 64), (8, 64), (16, 64), (32, 64), (64, 64))
_CDNA2 = {
    "f16": MatrixInstruction(_ALL_SHAPES, 4, 4),
    "bf16": MatrixInstruction(_SQUARE, 4, 4),
    "f32": MatrixInstruction(_ALL_SHAPES, 1, 1),
    "f64": MatrixInstruction(_SMALL, 1, 1, sums_in="f64"),
}
_FNUZ = dict.fromkeys(("f8_fnuz", "bf8_fnuz"), MatrixInstruction(_SQUARE, 8, 8))
# RDNA runs CK's XDL operations on WMMA instructions, which have only one shape.
_WMMA = {
    "f16": MatrixInstruction(_SMALL, 8, 8),
    "bf16": MatrixInstruction(_SMALL, 8, 8),
    "i8": MatrixInstruction(_SMALL, 8, 8, sums_in="i32"),
}

GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu(
            name="gfx908",
            fp8="fnuz",
            switches=("CK_USE_XDL",),
            device_macros=("__gfx908__", "__gfx9__"),
            instructions={
                "f16": _CDNA2["f16"],
                "bf16": MatrixInstruction(_SQUARE, 2, 2),
                "f32": _CDNA2["f32"],
                "i8": MatrixInstruction(_SQUARE, 4, 4, sums_in="i32"),
                **_FNUZ,
            },
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx", "_tf32_", *_FP8_GEMMS),
            compute_units=120,
            split_k_types=_NO_BF16,
        ),
        Gpu(
            name="gfx90a",
            fp8="fnuz",
            switches=("CK_USE_XDL", "CK_USE_FNUZ_FP8"),
            device_macros=("__gfx90a__", "__gfx9__"),
            instructions={**_CDNA2, **_FNUZ, "i8": MatrixInstruction(_SQUARE, 4, 4, sums_in="i32")},
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx", "_tf32_", *_FP8_GEMMS),
            compute_units=110,
            is_emulated=True,
            split_k_types=_NO_BF16,
        ),
        Gpu(
            name="gfx942",
            fp8="fnuz",
            switches=("CK_USE_XDL", "CK_USE_FNUZ_FP8", "CK_USE_GFX94"),
            device_macros=("__gfx942__", "__gfx94__", "__gfx9__"),
            instructions={
                **_CDNA2,
                **_FNUZ,
                "tf32": MatrixInstruction(_SQUARE, 2, 2),
                "i8": MatrixInstruction(_SQUARE, 8, 8, sums_in="i32"),
            },
            unbuilt_sources=(*_OPT_IN, "_wmma", "_mx"),
            compute_units=304,
            is_emulated=True,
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
            instructions={
                **_CDNA2,
                "f16": MatrixInstruction(_ALL_SHAPES, 4, 8),
                "bf16": MatrixInstruction(_SQUARE, 4, 8),
                "i8": MatrixInstruction(_SQUARE, 8, 16, sums_in="i32"),
                "f8_ocp": MatrixInstruction(_SQUARE, 8, 32),
                "bf8_ocp": MatrixInstruction(_SQUARE, 8, 32),
            },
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
            instructions=_WMMA,
            converts_any_fp8=False,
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
            instructions={
                **_WMMA,
                "f8_ocp": MatrixInstruction(_SMALL, 8, 8),
                "bf8_ocp": MatrixInstruction(_SMALL, 8, 8),
            },
            converts_any_fp8=False,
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
