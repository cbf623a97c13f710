"""`max` and `min`, also for the symbolic sizes that Inductor passes.

Python's own would compare those with each other, and PyTorch would then compile anew whenever
their order changed.
"""

import functools
import sys


def largest(*numbers: int) -> int:
    if isinstance(sum(numbers), int):
        return max(numbers)
    return functools.reduce(sys.modules["torch"].sym_max, numbers)


def smallest(*numbers: int) -> int:
    if isinstance(sum(numbers), int):
        return min(numbers)
    return functools.reduce(sys.modules["torch"].sym_min, numbers)
