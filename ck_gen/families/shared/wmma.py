"""What the templates for RDNA's WMMA instructions have in common.

They name the same things differently. The fields keep the names that the XDL templates give them,
so that one condition or spec serves both.
"""

import math
from collections.abc import Iterator

import attrs

from ck_gen.ck.gpus import GPUS, Gpu
from ck_gen.families.shared.abilities import Habits
from ck_gen.families.shared.fields import POSITIVE, parameter
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.requirements import Violation

_K_PER_WMMA = 16
_BEFORE_ANY_XDL_FAMILY = 10


@attrs.frozen(kw_only=True, slots=False)
class Wmma(Tiled):
    m_per_xdl: int = parameter("MPerWmma", POSITIVE, 16)
    n_per_xdl: int = parameter("NPerWmma", POSITIVE, 16)
    m_xdl_per_wave: int = parameter("MRepeat", POSITIVE)
    n_xdl_per_wave: int = parameter("NRepeat", POSITIVE)
    m_xdl_per_shuffle: int = parameter("CShuffleMRepeatPerShuffle", POSITIVE)
    n_xdl_per_shuffle: int = parameter("CShuffleNRepeatPerShuffle", POSITIVE)

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        habits = super().habits(gpu)
        return habits._replace(
            precedence=habits.precedence - _BEFORE_ANY_XDL_FAMILY,
            is_for_gpu=gpu.has_wmma,
            k1_of_transposed=8,
            lds_extra=(1,),
        )

    def rules(self) -> Rules:
        return super().rules().plus(then=[_waves_cover_n])

    def violations(self, gpu: Gpu) -> list[Violation]:
        if gpu.has_wmma:
            return super().violations(gpu)
        way_out = could_be("--arch", (name for name, other in GPUS.items() if other.has_wmma))
        return [Violation("instruction", f"{gpu.name} has no WMMA instructions{way_out}")]

    def k_of_one_step(self, gpu: Gpu) -> int:
        return max(math.lcm(self.ak1, self.bk1), _K_PER_WMMA)


@rule("tile")
def _waves_cover_n(kernel: Wmma, gpu: Gpu) -> Iterator[str]:
    """The XDL templates work this field out themselves, but these take it as it is."""
    grid = kernel.waves(gpu)
    if kernel.n_xdl_per_wave != grid.n_xdl_per_wave:
        yield (
            f"n_per_block = {kernel.n_per_block} is not the waves along N * n_xdl_per_wave * "
            f"n_per_xdl = {grid.along_n} * {kernel.n_xdl_per_wave} * {kernel.n_per_xdl}"
            f"{could_be('n_xdl_per_wave', [grid.n_xdl_per_wave])}"
        )
