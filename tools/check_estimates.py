"""`make estimates CONFIGS=DIR TIMES=FILE`: the estimates against public times of CK's kernels.

DIR is aiter's folder `aiter/configs`. FILE is a list of convolutions with the columns `layout`,
`winner` and `us`. docs/benchmarks.md says where both come from.
"""

import math
import sys
from collections import Counter, defaultdict

import numpy as np

from ck_gen.problems.estimate import Work
from ck_gen.tuning.costs import TIMED_FAMILIES
from tools.support.timed import timed_convolutions, timed_experts, timed_gemms

MOST_MEDIAN_ERRORS = {"GEMMs": 0.10, "convolutions": 0.20}
_FEWEST_TIMES = 10


def card_and_family(timed):
    return timed.cost.gpu.card.name, timed.family


def quantile(rows, values, share):
    """Each layer counts once for each card, family and op, however many of its rows were timed."""
    layers = [(*card_and_family(row), row.shape.op, row.layer) for row in rows]
    counts, order = Counter(layers), np.argsort(values)
    weights = np.cumsum([1 / counts[layers[place]] for place in order])
    return values[order[np.searchsorted(weights, share * weights[-1])]]


def errors(rows, estimate):
    """The median and the 90th percentile of the error, as a share of the measured time."""
    shares = [abs(estimate(row) / row.us - 1) for row in rows]
    return quantile(rows, shares, 0.5), quantile(rows, shares, 0.9)


def model(row):
    return Work(row.cost, row.shape).estimated_us(row.parts)


def least_us(row):
    return Work(row.cost, row.shape).roofline_us


def plain_roofline(rows):
    """With the one efficiency that is the median of the fitted layers."""
    fitted = [row for row in rows if not row.is_held_out]
    efficiency = quantile(fitted, [least_us(r) / r.us for r in fitted], 0.5)
    return lambda row: least_us(row) / efficiency


def possible(rows):
    """Some rows beat the card's peak, so they didn't compute the whole of their shape."""
    return [row for row in rows if row.us >= least_us(row)]


def report(label, rows, roofline):
    held_out = [row for row in rows if row.is_held_out]
    if not held_out:
        return math.nan
    ours, plain = errors(held_out, model), errors(held_out, roofline)
    print(
        f"{label}: {len(held_out):,} rows of {len({row.layer for row in held_out})} layers, "
        f"median {ours[0]:.1%}, 90th percentile {ours[1]:.1%}; "
        f"plain roofline {plain[0]:.1%} and {plain[1]:.1%}"
    )
    return ours[0]


def main(configs, times):
    kinds = {
        "GEMMs": list(timed_gemms(configs)),
        "convolutions": list(timed_convolutions(times)),
        "experts": list(timed_experts(configs)),
    }
    faults, timed = [], defaultdict(set)
    for kind, every in kinds.items():
        rows = possible(every)
        print(f"{kind}: {len(every):,} times, of which {len(every) - len(rows)} beat the peak")
        roofline = plain_roofline(rows)
        if report(f"  all {kind}", rows, roofline) > MOST_MEDIAN_ERRORS.get(kind, math.inf):
            faults.append(f"the median error of the {kind} is above {MOST_MEDIAN_ERRORS[kind]:.0%}")
        for (card, family), count in sorted(Counter(map(card_and_family, rows)).items()):
            own = [row for row in rows if card_and_family(row) == (card, family)]
            report(f"  {card}, {family}", own, roofline)
            if count >= _FEWEST_TIMES:
                timed[card].add(family)
    if timed != TIMED_FAMILIES:
        faults.append(f"TIMED_FAMILIES should be {dict(timed)}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
