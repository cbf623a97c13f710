"""The vector unit's conversions. arithmetic.py explains the signatures.

Writing a result converts it to the result's type, and rounds to the nearest.
"""

import numpy as np

from ck_gen.emulator.isa.arithmetic import Table, for_each_type
from ck_gen.emulator.isa.bits import pair, truncated
from ck_gen.emulator.isa.operands import TYPES, Dtype, unsigned
from ck_gen.emulator.memory import Array


def _scaled(both: Array, source: Dtype, factor: Array | int, result: Dtype) -> Array:
    """From two values that are joined in one integer, to two of another type."""
    bits, shifts = unsigned(source.itemsize), (0, 8 * source.itemsize)
    low, high = ((both >> at).astype(bits).view(source).astype(np.float32) for at in shifts)
    return pair(low * factor, high * factor, result)


def _power(scale: Array) -> Array:
    """Only a scale's exponent counts."""
    return (scale.view(np.uint32) & 0x7F800000).view(np.float32)


def _f16_toward_zero(value: Array) -> Array:
    nearest = value.astype(np.float16)
    is_beyond = np.abs(nearest) > np.abs(value)
    return np.where(is_beyond, np.nextafter(nearest, np.float16(0)), nearest)


CONVERSIONS: Table = {
    **for_each_type("v_cvt_f32_T", "f16 bf16 f64 u32 i32", "f32 = T", lambda a: a),
    **for_each_type("v_cvt_f16_T", "f32 u16 i16", "f16 = T", lambda a: a),
    **for_each_type("v_cvt_f64_T", "f32 u32 i32", "f64 = T", lambda a: a),
    "v_cvt_u32_u16": ("u32 = u16", lambda a: a),
    "v_cvt_i32_i16": ("i32 = i16", lambda a: a),
    "v_cvt_u32_f32": ("u32 = f32", lambda a: truncated(a, np.uint32)),
    "v_cvt_i32_f32": ("i32 = f32", lambda a: truncated(a, np.int32)),
    "v_cvt_i16_f16": ("i16 = f16", lambda a: truncated(a, np.int16)),
    **{
        f"v_cvt_f32_ubyte{n}": ("f32 = u32", lambda a, n=n: (a >> (8 * n)) & 0xFF) for n in range(4)
    },
    "v_cvt_pkrtz_f16_f32": (
        "u32 = f32 f32",
        lambda a, b: pair(_f16_toward_zero(a), _f16_toward_zero(b), np.float16),
    ),
    "v_cvt_pk_f16_f32": ("u32 = f32 f32", lambda a, b: pair(a, b, np.float16)),
    "v_cvt_pk_bf16_f32": ("u32 = f32 f32", lambda a, b: pair(a, b, TYPES["bf16"])),
}


def _of_8_bits(name: str, word: str) -> Table:
    narrow = TYPES[word]
    return {
        f"v_cvt_f32_{name}": (f"f32 = {word}", lambda a: a),
        f"v_cvt_pk_f32_{name}": ("u64 = u16", lambda a: _scaled(a, narrow, 1, TYPES["f32"])),
        f"v_cvt_pk_{name}_f32": ("u16.half = f32 f32", lambda a, b: pair(a, b, narrow)),
        f"v_cvt_scalef32_pk_f16_{name}": (
            "u32 = u16 f32",
            lambda a, scale: _scaled(a, narrow, _power(scale), TYPES["f16"]),
        ),
        f"v_cvt_scalef32_pk_{name}_f16": (
            "u16.half = f16x2 f32",
            lambda a, scale: _scaled(a, TYPES["f16"], 1 / _power(scale), narrow),
        ),
    }


def conversions(fp8: str) -> Table:
    """The same instructions mean FNUZ on some GPUs, and OCP on others."""
    return CONVERSIONS | _of_8_bits("fp8", f"fp8_{fp8}") | _of_8_bits("bf8", f"bf8_{fp8}")
