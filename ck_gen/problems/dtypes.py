"""Data types, and the names that other tools have for them."""

import functools
import math
import re
from typing import NamedTuple

from ck_gen.ck.names import DATA_TYPES, brief


class DataType(NamedTuple):
    name: str
    bits: int = 0
    """0 for a type that ck-gen doesn't know, such as one of the user's."""
    significant_bits: int = 0
    exponent_bits: int = 0
    """0 for an integer."""

    @property
    def fp8_kind(self) -> str:
        """`fnuz` or `ocp` for an fp8 type, else empty."""
        return self.name.partition("_")[2] if self.bits == 8 else ""

    @property
    def bytes(self) -> float:
        """An unknown type counts as the smallest, so that no rule refuses it for its size."""
        return (self.bits or 8) / 8

    @property
    def addressed_bytes(self) -> int:
        """What an element counts toward CK's 2 GB. An unknown type counts as the largest."""
        return math.ceil((self.bits or 64) / 8)

    def holds(self, other: "DataType") -> bool:
        """Whether each value of the other type is one of this."""
        if not (self.bits and other.bits):
            return self == other
        return (
            self.significant_bits >= other.significant_bits
            and self.exponent_bits >= other.exponent_bits
        )

    def __str__(self) -> str:
        return self.name


_KNOWN = {
    dtype.name: dtype
    for dtype in (
        DataType("f64", 64, 53, 11),
        DataType("f32", 32, 24, 8),
        DataType("tf32", 32, 11, 8),
        DataType("f16", 16, 11, 5),
        DataType("bf16", 16, 8, 8),
        DataType("f8_fnuz", 8, 4, 4),
        DataType("f8_ocp", 8, 4, 4),
        DataType("bf8_fnuz", 8, 3, 5),
        DataType("bf8_ocp", 8, 3, 5),
        DataType("e8m0", 8, 1, 8),
        DataType("f6", 8, 4, 2),  # CK gives 16 bytes to each 16 of these two
        DataType("bf6", 8, 3, 3),
        DataType("f4", 4, 2, 2),
        DataType("i32", 32, 31),
        DataType("u8", 8, 8),
        DataType("i8", 8, 7),
        DataType("i4", 4, 3),
    )
}
FP8_TYPES = frozenset(name for name, dtype in _KNOWN.items() if dtype.fp8_kind)
PACKED_SIZES = {"f4": 2, "f6": 16, "bf6": 16}
"""The elements in one value of CK's type."""
# These mean the fp8 of whichever GPU runs the problem.
_ANY_FP8 = ("f8", "bf8")
_OTHER_NAMES = {
    "fp8": "f8",
    "fp64": "f64",
    "float8_e4m3fnuz": "f8_fnuz",
    "float8_e4m3fn": "f8_ocp",
    "float8_e5m2fnuz": "bf8_fnuz",
    "float8_e5m2": "bf8_ocp",
    "float8_e8m0fnu": "e8m0",
    "float4_e2m1fn_x2": "f4",
}


@functools.lru_cache(maxsize=256)
def data_type(name: str | tuple[str, ...]) -> DataType:
    """By its short name. A tuple stands for several tensors in the place of one."""
    if isinstance(name, tuple):
        return DataType("&".join(map(brief, name)))
    return _KNOWN.get(name) or DataType(brief(name))


def dtype_name(text: str) -> str | None:
    """The short name for CK's, PyTorch's or a usual spelling. None if the text names no type."""
    name = text.strip().removeprefix("torch.")
    name = _OTHER_NAMES.get(name.lower(), name)
    if name.lower() in (*_KNOWN, *_ANY_FP8):
        return name.lower()
    short = DATA_TYPES.short(name)
    return short if short in _KNOWN else None


def with_fp8_kind(name: str, kind: str) -> str:
    return f"{name}_{kind}" if name in _ANY_FP8 else name


def without_fp8_kind(text: str, kind: str = "fnuz|ocp") -> str:
    """`f8` for `f8_fnuz` and `f8_ocp`, or only for the one of this kind."""
    return re.sub(rf"(?<=f8)_({kind})\b", "", text)
