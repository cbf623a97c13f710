"""What the trials share: small problems that between them reach each kernel of an instance.

CK compiles a kernel for each way in which the loop along K can end, and another for split-K.
Every second problem ends in partial tiles, as far as the instance takes them, and the last has
gaps in its tensors.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import attrs

from ck_gen.problems.requirements import Requirements
from ck_gen.problems.shape import Shape

S = TypeVar("S", bound=Shape)
GAP = 16


def step_range(needs: Requirements[Any], least_cases: int) -> range:
    """How the loop ends depends on the steps, modulo the prefetched ones or modulo two."""
    if needs.takes_steps_in_pairs:
        return range(2, 2 * least_cases + 1, 2)
    fewest = needs.prefetched_steps + 1
    return range(fewest, fewest + max(fewest, least_cases))


def cut_short(size: int, tile: int, multiple: int) -> int:
    """A size that ends within its last tile, if a multiple of `multiple` does."""
    cuts = (count * multiple for count in (3, 1))
    return size - next((cut for cut in cuts if cut < tile), 0)


def supported(needs: Requirements[S], shapes: Iterable[S]) -> Iterator[S]:
    """An instance that breaks a rule gets its problems too, since running it shows what is true."""
    sound = attrs.evolve(needs, fault=None)
    return (shape for shape in shapes if not sound.why_not(shape))
