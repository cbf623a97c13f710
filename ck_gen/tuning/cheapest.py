"""Choose a few columns of a matrix so that the sum of each row's least value is least.

That is the k-median problem. Adding the best column, and then swapping one at a time, needn't
find the optimum; docs/benchmarks.md says how close it comes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
_LEAST_GAIN = 1e-9
"""As a share of the sum. Less is rounding."""


def cheapest_columns(costs: Matrix, count: int, required: Sequence[int] = ()) -> list[int]:
    """At most `count`, with the `required` ones. An infinite cost is avoided before any other."""
    finite = np.isfinite(costs)
    worst_sum = np.where(finite, costs, 0).max(axis=1, initial=0).sum()
    costs = np.where(finite, costs, 2 * worst_sum + 1)
    chosen = list(required)
    while len(chosen) < count:
        column, total = _best_to_add(costs, chosen)
        if chosen and not _is_less(total, _total(costs, chosen)):
            break
        chosen.append(column)
        while _swap_one(costs, chosen, len(required)):
            pass
    return chosen


def _swap_one(costs: Matrix, chosen: list[int], fixed: int) -> bool:
    now = _total(costs, chosen)
    for place in range(fixed, len(chosen)):
        column, total = _best_to_add(costs, chosen[:place] + chosen[place + 1 :])
        if _is_less(total, now):
            chosen[place] = column
            return True
    return False


def _best_to_add(costs: Matrix, chosen: Sequence[int]) -> tuple[int, float]:
    """The column, and the sum with it."""
    totals = np.minimum(costs, _least(costs, chosen)[:, None]).sum(axis=0)
    return int(totals.argmin()), float(totals.min())


def _least(costs: Matrix, chosen: Sequence[int]) -> Matrix:
    least: Matrix = costs[:, chosen].min(axis=1, initial=np.inf)
    return least


def _total(costs: Matrix, chosen: Sequence[int]) -> float:
    return float(_least(costs, chosen).sum())


def _is_less(total: float, before: float) -> bool:
    return total < before * (1 - _LEAST_GAIN)
