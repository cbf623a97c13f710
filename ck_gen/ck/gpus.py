"""The hardware of each generation of GPUs. How CK builds for one is asked of the tree."""

import functools
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import attrs

from ck_gen.ck import DEFAULT_ARCH
from ck_gen.ck.cards import CARDS, Card
from ck_gen.errors import UsageError


class MatrixInstruction(NamedTuple):
    """The matrix instructions that a GPU has for one type of inputs."""

    shapes: tuple[tuple[int, int], ...]
    """M and N of each."""
    short_k: int
    """How much of K one lane feeds to the instruction that CK takes for short vectors."""
    long_k: int
    """The same for the widest instruction."""
    sums_in: str = "f32"


class WaveRoom(NamedTuple):
    """What limits the number of waves on a SIMD."""

    most_waves: int = 8
    registers: int = 512
    granule: int = 8
    """A wave gets its registers in multiples of this."""
    lds_bytes: int = 64 << 10
    """What four SIMDs share."""


@attrs.frozen(kw_only=True)
class Gpu:
    name: str
    model: str = attrs.Factory(lambda gpu: gpu.name, takes_self=True)
    """The GPU of `GPUS` whose hardware this one shares."""
    is_assumed: bool = False
    """Whether it is newer than any generation here, and only taken to be like the latest."""

    # What it can compute.
    instructions: Mapping[str, MatrixInstruction] = attrs.field(eq=False)
    fp8: Literal["fnuz", "ocp"]
    converts_any_fp8: bool = True
    """Whether CK runs a GEMM here whose fp8 input has no matrix instruction of its own."""
    split_k_types: tuple[str, ...] = ("f16", "bf16", "f32", "i32")
    """The output types that it can add to atomically."""
    has_direct_load: bool = False
    has_mx: bool = False
    """Whether it has matrix instructions that scale each 32 elements of fp4, fp6 or fp8."""
    has_wmma: bool = False
    wmma_k_parts: int = 1
    """How many lanes share the K of one WMMA instruction."""

    # Its size.
    compute_units: int = attrs.field(eq=False)
    """Those of the card that was named, else of the largest card with this chip."""
    card_name: str = attrs.field(default="", eq=False)
    """Empty unless a card was named."""
    simds: int = 4
    """SIMDs in a compute unit."""
    vector_registers: int = 512
    """Registers for each lane of a SIMD, which the waves on it share."""
    f16_products_per_cycle: int = 512
    """What the matrix cores of one compute unit multiply in a cycle."""
    speeds: Mapping[str, float] = attrs.field(factory=dict, eq=False)
    """By type, its products for each of f16's, where that isn't 1. `f8` stands for every fp8."""
    lds_bytes: int = 64 << 10
    wave_size: int = 64
    most_threads: int = 1024
    """The largest block."""
    wave_room: WaveRoom = attrs.Factory(WaveRoom)

    def products_per_cycle(self, dtype: str) -> float:
        name = "f8" if "f8_" in dtype else dtype
        return self.f16_products_per_cycle * self.speeds.get(name, 1)

    def peak_tflops(self, dtype: str) -> float:
        return 2 * self.products_per_cycle(dtype) * self.compute_units * self.card.peak_mhz / 1e6

    @functools.cached_property
    def card(self) -> Card:
        """The named one, or one with this chip and size. Else the closest is scaled to the size."""
        of_chip = [card for card in CARDS.values() if card.chip == self.name]
        own = [CARDS[self.card_name]] if self.card_name else of_chip
        for card in own:
            if card.compute_units == self.compute_units:
                return card
        alike = [card for card in CARDS.values() if card.chip == self.model]
        closest, *_ = *own, *alike, CARDS["MI355X"]
        return closest._replace(
            name=f"{self.card_name or self.name} with {self.compute_units} compute units",
            chip=self.name,
            compute_units=self.compute_units,
            gb_per_s=closest.gb_per_s * self.compute_units / closest.compute_units,
        )

    @property
    def has_long_instructions(self) -> bool:
        return any(kind.long_k > kind.short_k for kind in self.instructions.values())

    @property
    def registers_of_a_thread(self) -> int:
        """The most that one can have, with those for the matrix instructions' sums."""
        return 256 if self.has_wmma else 512

    @property
    def units_in_a_processor(self) -> int:
        """HIP's `multiProcessorCount` counts RDNA's work-group processors, of two units each."""
        return 2 if self.wave_size == 32 and self.model != "gfx1250" else 1

    @property
    def is_generic(self) -> bool:
        return self.name.endswith("-generic")

    @property
    def device(self) -> str:
        """The name that HIP reports at run time. A generic target stands for its model."""
        return self.model if self.is_generic else self.name

    @property
    def device_prefix(self) -> str:
        """How the names of the devices that run its code start."""
        if not self.is_generic:
            return self.name
        return "gfx120" if self.name == "gfx12-generic" else re.sub("-|generic", "", self.name)

    @property
    def macro(self) -> str:
        """What the compiler defines in the device pass."""
        return f"__{self.name.replace('-', '_')}__"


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
_WMMA_WITH_FP8 = _WMMA | dict.fromkeys(("f8_ocp", "bf8_ocp"), MatrixInstruction(_SMALL, 8, 8))

GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu(
            name="gfx908",
            wave_room=WaveRoom(10, 256, 4),
            fp8="fnuz",
            instructions={
                "f16": _CDNA2["f16"],
                "bf16": MatrixInstruction(_SQUARE, 2, 2),
                "f32": _CDNA2["f32"],
                "i8": MatrixInstruction(_SQUARE, 4, 4, sums_in="i32"),
                **_FNUZ,
            },
            compute_units=120,
            speeds={"bf16": 1 / 2, "f32": 1 / 4, "f8": 1 / 4},
            split_k_types=_NO_BF16,
        ),
        Gpu(
            name="gfx90a",
            fp8="fnuz",
            instructions={**_CDNA2, **_FNUZ, "i8": MatrixInstruction(_SQUARE, 4, 4, sums_in="i32")},
            compute_units=110,
            speeds={"f32": 1 / 4, "f64": 1 / 4, "f8": 1 / 4},
            split_k_types=_NO_BF16,
        ),
        Gpu(
            name="gfx942",
            fp8="fnuz",
            instructions={
                **_CDNA2,
                **_FNUZ,
                "tf32": MatrixInstruction(_SQUARE, 2, 2),
                "i8": MatrixInstruction(_SQUARE, 8, 8, sums_in="i32"),
            },
            compute_units=304,
            f16_products_per_cycle=1024,
            speeds={"f64": 1 / 8, "f32": 1 / 8, "tf32": 1 / 2, "f8": 2, "i8": 2},
        ),
        Gpu(
            name="gfx950",
            wave_room=WaveRoom(lds_bytes=160 << 10),
            fp8="ocp",
            lds_bytes=160 << 10,
            instructions={
                **_CDNA2,
                "f16": MatrixInstruction(_ALL_SHAPES, 4, 8),
                "bf16": MatrixInstruction(_SQUARE, 4, 8),
                "i8": MatrixInstruction(_SQUARE, 8, 16, sums_in="i32"),
                "f8_ocp": MatrixInstruction(_SQUARE, 8, 32),
                "bf8_ocp": MatrixInstruction(_SQUARE, 8, 32),
            },
            compute_units=256,
            f16_products_per_cycle=2048,
            speeds={"f64": 1 / 32, "f32": 1 / 16, "tf32": 1 / 3, "f8": 2, "i8": 2}
            | dict.fromkeys(("f6", "bf6", "f4"), 4),
            has_direct_load=True,
            has_mx=True,
        ),
        Gpu(
            name="gfx1030",
            wave_room=WaveRoom(16, 1024, 16, 128 << 10),
            fp8="fnuz",
            wave_size=32,
            instructions={},
            converts_any_fp8=False,
            compute_units=80,
            split_k_types=(),
        ),
        Gpu(
            name="gfx1100",
            wave_room=WaveRoom(16, 1536, 24, 128 << 10),
            fp8="fnuz",
            wave_size=32,
            has_wmma=True,
            instructions=_WMMA,
            converts_any_fp8=False,
            compute_units=96,
            f16_products_per_cycle=256,
            split_k_types=(),
        ),
        Gpu(
            name="gfx1201",
            wave_room=WaveRoom(16, 1536, 24, 128 << 10),
            fp8="ocp",
            wave_size=32,
            has_wmma=True,
            wmma_k_parts=2,
            instructions=_WMMA_WITH_FP8,
            converts_any_fp8=False,
            compute_units=64,
            speeds={"f8": 2, "i8": 2},
        ),
        Gpu(
            name="gfx1250",
            wave_room=WaveRoom(16, 1024, 16, 320 << 10),
            fp8="ocp",
            wave_size=32,
            has_wmma=True,
            wmma_k_parts=2,
            instructions=_WMMA_WITH_FP8,
            converts_any_fp8=False,
            lds_bytes=320 << 10,
            speeds={"f8": 2, "i8": 2},
            compute_units=256,
        ),
    )
}
"""One GPU of each generation, the latest last."""

_MODELS = {
    r"gfx94[01]|gfx9-4-generic": "gfx942",
    r"gfx(80|90|10\d)\w|gfx(9|10-\d)-generic": "gfx1030",  # these have no matrix instructions
    r"gfx11\d\w|gfx11(-\d)?-generic": "gfx1100",
    r"gfx120\w|gfx12-generic": "gfx1201",
    r"gfx125\w|gfx12-5-generic": "gfx1250",
}
# Chips that have another number of compute units than their model.
_COMPUTE_UNITS = {
    **{"gfx803": 64, "gfx900": 64, "gfx906": 64, "gfx1010": 40, "gfx1012": 24},
    **{"gfx1031": 40, "gfx1032": 32, "gfx1034": 16, "gfx1035": 12, "gfx1036": 2},
    **{"gfx1101": 60, "gfx1102": 32, "gfx1103": 12},
    **{"gfx1150": 16, "gfx1151": 40, "gfx1152": 8, "gfx1200": 32},
}
# What else a chip or a generic target doesn't share with its model.
_DIFFERENCES: dict[str, dict[str, Any]] = {
    r"gfx(80|90)\w|gfx9-generic": {"wave_size": 64, "wave_room": GPUS["gfx908"].wave_room},
    r"gfx110[23]|gfx115[023]": {"wave_room": GPUS["gfx1030"].wave_room},
    # Its chips disagree on fp8 and tf32, so it has instructions for neither.
    r"gfx9-4-generic": {"instructions": {**_CDNA2, "i8": GPUS["gfx942"].instructions["i8"]}},
}
_ANY_NAME = re.compile(r"gfx\d{2,3}[0-9a-f]|gfx\d{1,2}(-\d)?-generic")


@functools.cache
def find_gpu(arch: str | None) -> Gpu:
    """The GPU of a name such as `gfx942`, `gfx942:xnack-`, `gfx11-generic` or `MI300X`."""
    name = (arch or DEFAULT_ARCH).partition(":")[0].strip().lower()
    if name in GPUS:
        return GPUS[name]
    if card := CARDS.get(name.upper()):
        chip = find_gpu(card.chip)
        return attrs.evolve(chip, compute_units=card.compute_units, card_name=card.name)
    if not _ANY_NAME.fullmatch(name):
        raise UsageError(f"unknown GPU '{arch}'; name one such as {', '.join((*GPUS, *CARDS))}")
    model = next((model for names, model in _MODELS.items() if re.fullmatch(names, name)), None)
    like = GPUS[model or list(GPUS)[-1]]
    return attrs.evolve(
        like,
        name=name,
        is_assumed=model is None,
        compute_units=_COMPUTE_UNITS.get(name, like.compute_units),
        **next((own for names, own in _DIFFERENCES.items() if re.fullmatch(names, name)), {}),
    )
