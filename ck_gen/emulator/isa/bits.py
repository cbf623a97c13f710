"""What the tables need of integers and floats beyond NumPy's operators."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ck_gen.emulator.memory import Array


def wide(value: Array) -> Array:
    """In 64 bits, where no sum or product of two registers overflows."""
    return value.astype(f"{value.dtype.kind}8")


def low_bits(count: Array) -> Array:
    """The number with that many ones."""
    ones: Array = (np.int64(1) << count.astype(np.int64)) - 1
    return ones


def field(value: Array, offset: Array, width: Array) -> Array:
    """`width` bits from bit `offset` on. From a signed value, they come with their sign."""
    bits: Array = (value.astype(np.int64) >> offset.astype(np.int64)) & low_bits(width)
    if value.dtype.kind == "u":
        return bits
    sign = (low_bits(width) + 1) >> 1
    signed: Array = (bits ^ sign) - sign
    return signed


def low_24(value: Array) -> Array:
    """What the 24-bit multiplier sees of a register, with its sign if the type has one."""
    return ((value << 8) >> 8).astype(np.int64)


def _bit_columns(value: Array) -> Array:
    bits: Array = (value[..., None] >> np.arange(8 * value.itemsize, dtype=value.dtype)) & 1
    return bits


def reversed_bits(value: Array) -> Array:
    reversed_: Array = _bit_columns(value) @ (1 << np.arange(31, -1, -1))
    return reversed_


def count_ones(value: Array) -> Array:
    count: Array = _bit_columns(value).sum(axis=-1)
    return count


def leading_zeros(value: Array) -> Array:
    """-1 for zero."""
    return np.where(value == 0, -1, _bit_columns(value)[..., ::-1].argmax(axis=-1))


def trailing_zeros(value: Array) -> Array:
    """-1 for zero."""
    return np.where(value == 0, -1, _bit_columns(value).argmax(axis=-1))


def by_truth_table(a: Array, b: Array, c: Array, table: Array) -> Array:
    """Bit 4a + 2b + c of the table is the result for those three bits."""
    result = np.zeros((1, 1), a.dtype)
    for row in range(8):
        if table >> row & 1:
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (
                c if row & 1 else ~c
            )
    return result


def permute_bytes(high: Array, low: Array, selectors: Array) -> Array:
    """Each selector picks one of the eight bytes, the sign of one of the four halves, 0 or 255."""
    both = (wide(high) << 32) | low
    result: Array = np.zeros((1, 1), np.uint64)
    for shift in (0, 8, 16, 24):
        selector = wide((selectors >> shift) & 0xFF)
        byte = (both >> (8 * (selector & 7))) & 0xFF
        if selector.max() > 7:
            sign = ((both >> (16 * (selector & 3) + 15)) & 1) * 0xFF
            constant = (selector > 12).astype(np.uint64) * 0xFF
            byte = np.where(selector < 8, byte, np.where(selector < 12, sign, constant))
        result = result | (byte << shift)
    return result


def truncated(value: Array, dtype: "type[np.integer[Any]]") -> Array:
    """A float as an integer: toward zero, saturating, and zero for a NaN."""
    limits = np.iinfo(dtype)
    within: Array = np.clip(np.nan_to_num(wide(value)), limits.min, limits.max)
    return within.astype(dtype)


def fused(a: Array, b: Array, c: Array) -> Array:
    """a * b + c, rounded only when it is written."""
    result: Array = wide(a) * b + c
    return result


def dot(a: Array, b: Array, c: Array, dtype: DTypeLike) -> Array:
    """c, plus the products of the narrow values that a and b hold."""
    left, right = (np.ascontiguousarray(each)[..., None].view(dtype) for each in (a, b))
    total: Array = (wide(left) * right).sum(axis=-1) + c
    return total


def pair(low: Array, high: Array, dtype: DTypeLike) -> Array:
    """Two values, converted to a type and joined into one integer of twice its size."""
    both = np.stack(np.broadcast_arrays(low.astype(dtype), high.astype(dtype)), axis=-1)
    return both.view(f"u{2 * both.itemsize}")[..., 0]


def median(a: Array, b: Array, c: Array) -> Array:
    """With a NaN among them, it is the least of the others."""
    has_nan = (a != a) | (b != b) | (c != c)
    middle = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return np.where(has_nan, np.fmin(np.fmin(a, b), c), middle)


def is_of_class(value: Array, classes: Array) -> Array:
    """The bits of `classes` stand for two kinds of NaN, and then for -inf, negative normal
    numbers, denormals and zero, and the positive ones in the opposite order."""
    size = np.abs(value)
    rank = (size > 0).astype(int) + (size >= np.finfo(value.dtype).tiny) + np.isinf(size)
    is_quiet = (value.view(f"u{value.itemsize}") >> (np.finfo(value.dtype).nmant - 1)) & 1
    bit = np.where(np.isnan(value), is_quiet, np.where(np.signbit(value), 5 - rank, 6 + rank))
    is_member: Array = (classes >> bit) & 1 == 1
    return is_member
