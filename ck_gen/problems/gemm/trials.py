"""The GEMMs with which `verify` reaches each kernel of an instance."""

import attrs

from ck_gen.limits.gemm import GemmKernel
from ck_gen.problems.cost import Tile
from ck_gen.problems.gemm.requirements import GemmRequirements
from ck_gen.problems.gemm.shape import GemmShape
from ck_gen.problems.trials import GAP, cut_short, step_range, supported


def gemm_trials(
    needs: GemmRequirements, tile: Tile, *, may_split_k: bool, least_cases: int = 3
) -> list[GemmShape]:
    """`least_cases` is the number of ways in which the loop along K may end, at the least."""
    step_counts = step_range(needs, least_cases)

    def problem(steps: int, parts: int, *, is_ragged: bool) -> GemmShape:
        m, n, k = 2 * tile.m, 2 * tile.n, steps * parts * tile.k
        if is_ragged:
            m = cut_short(m, tile.m, needs.multiple("M"))
            n = cut_short(n + tile.n, tile.n, needs.multiple("N"))
            k = cut_short(k, tile.k, needs.multiple("K"))
        return GemmShape(m, n, k, split_k=parts)

    shapes = []
    for parts in (1, 2) if may_split_k else (1,):
        for turn, steps in enumerate(step_counts, step_counts[0] + parts):
            shapes.append(problem(steps, parts, is_ragged=turn % 2 == 1))
    first = step_counts[0]
    shapes.append(attrs.evolve(problem(first, 1, is_ragged=True), batch=3))
    if may_split_k:
        shapes.append(attrs.evolve(problem(first, 2, is_ragged=False), batch=2))
    shapes.append(_with_gaps(needs, problem(first, 1, is_ragged=True)))
    return list(supported(needs, shapes))


def takes_gaps_in_b(kernel: GemmKernel) -> bool:
    """The driver packs an int4 B eight elements at a time, across the ends of its lines."""
    return not (kernel.is_b_rearranged or kernel.is_b_in_pairs)


def _with_gaps(needs: GemmRequirements, shape: GemmShape) -> GemmShape:
    packed = needs.problem(shape, 1)
    gap = max(GAP, *(each.of for each in needs.of_strides))
    return attrs.evolve(
        shape,
        batch=2 if needs.takes_batch else 1,
        lda=packed.lda + gap,
        ldb=packed.ldb + 2 * gap if takes_gaps_in_b(needs.limits) else None,
        ldc=packed.ldc + 3 * gap,
    )
