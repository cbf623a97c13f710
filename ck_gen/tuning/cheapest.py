"""Choose a few items so that the sum of each row's least cost is least.

A column's costs apply once all of its items are chosen. That is a form of the k-median problem,
for which this search needn't find the optimum. It never does worse with one more item.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Items = frozenset[int]
_Costs = NDArray[np.float64]
_LEAST_GAIN = 1e-9
"""As a share of the sum. Less is rounding."""


class Search:
    def __init__(self, costs: _Costs, columns: Sequence[Items], required: Items) -> None:
        """An infinite cost says that a column can't serve a row. Serving every row comes first."""
        finite = np.isfinite(costs)
        self._unserved = 2 * np.where(finite, costs, 0).max(axis=1, initial=0).sum() + 1
        self._costs = np.where(finite, costs, self._unserved)
        self._columns, self._required = columns, required

    def cheapest(self, count: int) -> Items:
        """More than `count` only if they are required, or needed to serve every row."""
        chosen, size = self._required, len(self._required)
        widest = max(map(len, self._columns), default=0)
        while size < count or (self._least(chosen) >= self._unserved).any():
            if self._filled(chosen, len(chosen) + widest) == chosen:
                break  # nothing more would gain
            size += 1
            chosen = self._filled(chosen, size)
            while better := self._after_a_swap(chosen, size):
                chosen = better
        return chosen

    def _after_a_swap(self, chosen: Items, size: int) -> Items | None:
        """Give up one item, or one column's, and fill their places anew."""
        singles = (Items([item]) for item in sorted(chosen))
        whole = (items for items in self._columns if items <= chosen)
        most = self._least(chosen).sum() * (1 - _LEAST_GAIN)
        for dropped in dict.fromkeys(items - self._required for items in (*singles, *whole)):
            other = self._filled(chosen - dropped, size)
            if self._least(other).sum() < most:
                return other
        return None

    def _filled(self, chosen: Items, size: int) -> Items:
        """Add the column that gains most for each new item, as long as one fits and gains."""
        while True:
            least = self._least(chosen)
            new = np.array([len(items - chosen) for items in self._columns])
            gains = np.maximum(least[:, None] - self._costs, 0).sum(axis=0)
            gains[(new == 0) | (new > size - len(chosen))] = 0
            if gains.max(initial=0) <= least.sum() * _LEAST_GAIN:
                return chosen
            chosen |= self._columns[(gains / np.maximum(new, 1)).argmax()]

    def _least(self, chosen: Items) -> _Costs:
        usable = [items <= chosen for items in self._columns]
        least: _Costs = self._costs[:, usable].min(axis=1, initial=self._unserved)
        return least
