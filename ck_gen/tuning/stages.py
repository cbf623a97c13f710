"""Choose the instances for both stages of a layer of experts together.

Their rows are sorted into blocks of `m_per_block`, so two with the same block need only one sort.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

from ck_gen.tuning.candidates import Choice


def paired(
    stages: Sequence[Sequence[Choice]],
    top: int,
    block_of: Callable[[str], int],
    cycles_of: Callable[[str], float],
) -> list[Choice]:
    """The members of the `top` best pairs, by stage. Each of `stages` has its best first."""
    by_block: dict[int, list[list[Choice]]] = defaultdict(lambda: [[] for _ in stages])
    for place, choices in enumerate(stages):
        for choice in choices:
            by_block[block_of(choice.id)][place].append(choice)
    pairs = [pair for own in by_block.values() if all(own) for pair in _in_step(own)]
    pairs.sort(key=lambda pair: sum(cycles_of(choice.id) for choice in pair))
    chosen = zip(*pairs[:top], strict=True) if pairs else (choices[:top] for choices in stages)
    return list(dict.fromkeys(itertools.chain(*chosen)))


def _in_step(stages: Sequence[Sequence[Choice]]) -> list[tuple[Choice, ...]]:
    """The best of each, then the second best, and so on. A stage that runs out takes its best."""
    return [
        tuple(choices[place if place < len(choices) else 0] for choices in stages)
        for place in range(max(map(len, stages)))
    ]
