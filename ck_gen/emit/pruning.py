"""Which kernels of an instance a lean build keeps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ck_gen.tuning.shortlist import Use


class Kept(NamedTuple):
    is_whole: bool
    """Whether it keeps every kernel without split-K."""
    problems: tuple[tuple[int, int], ...]
    """The K and the split of each problem whose kernel it keeps."""


def kept_kernels(
    ids: Iterable[str], ranked: Iterable[Use], tuned: Iterable[Use]
) -> dict[str, Kept]:
    """By id. An instance is whole if it is a fallback, or if no problem is known for it."""
    uses: dict[str, list[Use]] = defaultdict(list)
    for use in ranked:
        # Without a table, nothing tells the caller which split the ranking had in mind.
        uses[use.id] += [use, use._replace(split_k=1)]
    for use in tuned:
        uses[use.id].append(use)
    return {id_: _kept(uses[id_]) for id_ in ids}


def _kept(uses: Sequence[Use]) -> Kept:
    problems = {(gemm.k, use.split_k) for use in uses if use.shape for gemm in use.shape.gemms}
    is_whole = not problems or any(use.shape is None for use in uses)
    needed = [(k, split) for k, split in sorted(problems) if split > 1 or not is_whole]
    return Kept(is_whole, tuple(needed))
