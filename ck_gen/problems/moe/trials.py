"""The layers with which `verify` reaches each kernel of an instance.

With up to four experts, the driver sends most tokens to the last one, and none to the second.
"""

import math

from ck_gen.limits.common import divide_up
from ck_gen.problems.moe.requirements import MoeRequirements
from ck_gen.problems.moe.shape import MoeShape
from ck_gen.problems.trials import supported

# CK has a kernel for an odd and an even number of steps along K, with a loop or without.
_STEP_COUNTS = (1, 2, 3, 4, 5)
_FAR_BYTES = 1 << 32
_BYTES_OF_A_FAR_EXPERT = 1 << 21


def moe_trials(needs: MoeRequirements) -> list[MoeShape]:
    kernel = needs.limits
    n, step = math.lcm(kernel.n_multiple, kernel.granule), kernel.k_per_block
    uneven = kernel.m_per_block * 3 // 2 + 1
    # Where a step is shorter than the padding, one tile of K takes several.
    depths = [count * math.lcm(step, kernel.granule) for count in _STEP_COUNTS]
    layers = [
        *((MoeShape(uneven, 1, 1, 4, 2 + turn % 2), n, k) for turn, k in enumerate(depths)),
        (MoeShape(1, 1, 1, 8, 2), 2 * n, depths[1]),
        (MoeShape(5, 1, 1, 3, 1), n - 3, depths[0] - 5),
    ]
    far_k = divide_up(_BYTES_OF_A_FAR_EXPERT, 8 * n * kernel.a_bytes * depths[0]) * depths[0]
    expert_bytes = 8 * n * far_k * kernel.a_bytes * (2 if kernel.is_stage1 else 1)
    layers.append((MoeShape(1, 1, 1, _FAR_BYTES // expert_bytes + 2, 1), 8 * n, far_k))
    return list(supported(needs, (needs.with_widths(*each) for each in layers)))
