"""Which blocks of a grid run, where a problem is too large to emulate whole."""

import enum
import math

import numpy as np

from ck_gen.emulator.launch_state import Triple
from ck_gen.emulator.memory import Array

# CK deals its tiles out over eight dies, so the last tile is that of one of the last eight blocks.
_DIES = 8
_MOST_LIGHT_BLOCKS = 1024


class Blocks(enum.IntEnum):
    """As templates/driver/device.hpp numbers them."""

    ALL = 0
    SAMPLE = 1
    SAMPLE_WITH_ALL_PARTS = 2
    """The parts of a split K lie along z, and a result needs each of them."""


def blocks_to_run(grid: Triple, which: Blocks, *, multiplies: bool) -> Array:
    """Their numbers. A kernel that only moves or adds is light, and gets a larger sample."""
    width, height, depth = grid
    if which == Blocks.ALL or (not multiplies and math.prod(grid) <= _MOST_LIGHT_BLOCKS):
        return np.arange(math.prod(grid))
    if multiplies:
        xs, ys = np.union1d(_ends(width, 1, _DIES), [width // 2]), _ends(height, 1, 1)
    else:
        ys = _ends(height, 2, 2)
        at_each_end = _MOST_LIGHT_BLOCKS // len(ys) // 2
        xs = _ends(width, at_each_end, at_each_end)
    zs = np.arange(depth) if which == Blocks.SAMPLE_WITH_ALL_PARTS else _ends(depth, 1, 1)
    numbers: Array = xs + width * (ys[:, None] + height * zs[:, None, None])
    return numbers.ravel()


def _ends(length: int, first: int, last: int) -> Array:
    return np.union1d(np.arange(min(first, length)), np.arange(max(length - last, 0), length))
