"""What the limits of GEMMs and convolutions share."""

from typing import NamedTuple

# CK addresses a tensor with 32-bit offsets, and skips a store by adding this to its offset.
MOST_BYTES = 1 << 31
MOST_INDEX = (1 << 31) - 1


class Refusal(NamedTuple):
    rule: str
    message: str


def divide_up(number: int, divisor: int) -> int:
    return (number + divisor - 1) // divisor


def round_up(number: int, multiple: int) -> int:
    return divide_up(number, multiple) * multiple


def common_divisor(a: int, b: int) -> int:
    """The greatest."""
    return a if b == 0 else common_divisor(b, a % b)
