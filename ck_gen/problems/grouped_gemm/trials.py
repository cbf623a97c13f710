"""The grouped GEMMs with which `verify` reaches each way through an instance's kernel.

The driver divides the ragged size unevenly, and leaves the second group and the last one empty.
"""

from ck_gen.problems.cost import Tile
from ck_gen.problems.grouped_gemm.requirements import GroupedGemmRequirements
from ck_gen.problems.grouped_gemm.shape import GroupedGemmShape
from ck_gen.problems.trials import GAP, cut_short, step_range, supported

_GROUPS = 5


def grouped_gemm_trials(needs: GroupedGemmRequirements, tile: Tile) -> list[GroupedGemmShape]:
    m = cut_short(2 * tile.m, tile.m, needs.multiple("M"))
    n = cut_short(2 * tile.n, tile.n, needs.multiple("N"))
    depths = [
        cut_short(steps * tile.k, tile.k, needs.multiple("K")) if steps % 2 else steps * tile.k
        for steps in step_range(needs, least_cases=3)
    ]
    first = depths[0]
    shapes = [
        *(GroupedGemmShape(m + tile.m, n, k, _GROUPS) for k in depths),
        GroupedGemmShape(1, n, first, _GROUPS),
        GroupedGemmShape(m, n, first, _GROUPS, gap=GAP),
        GroupedGemmShape(m, n + tile.n, first, _GROUPS, "N", gap=GAP),
        GroupedGemmShape(m, n, 6 * tile.k + 1, _GROUPS, "K", gap=GAP),
    ]
    return list(supported(needs, shapes))
