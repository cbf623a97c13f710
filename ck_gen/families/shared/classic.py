"""The loop along K of the kernels that CK had before V3."""

import re
from collections.abc import Iterator

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import CLASSIC_PIPELINES, CLASSIC_SCHEDULERS
from ck_gen.families.shared.abilities import Habits, Tuning
from ck_gen.families.shared.fields import POSITIVE, Name, parameter
from ck_gen.families.shared.rules import Rules, rule
from ck_gen.families.shared.tile_rules import TILE_RULES
from ck_gen.families.shared.tiled import Tiled

# The first letter of each field that belongs to A or B, or to M or N of the tile.
_SIDED_FIELD = re.compile(r"^[ab](?=_|k1)|^[mn](?=_per_|_xdl_per_wave)")
_OTHER_SIDE = {"a": "b", "b": "a", "m": "n", "n": "m"}


@attrs.frozen(kw_only=True, slots=False)
class Classic(Tiled):
    prefetch_stages: int = parameter("NumGemmKPrefetchStage", POSITIVE, 1)
    scheduler: str = parameter("LoopSched", Name(CLASSIC_SCHEDULERS), "Default")
    pipeline: str = parameter("PipelineVer", Name(CLASSIC_PIPELINES), "v1")

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        habits = super().habits(gpu)
        return habits._replace(precedence=habits.precedence + 1, lds_extra=(1,))

    def rules(self) -> Rules:
        return TILE_RULES.plus(first=[_pipeline_exists])

    def takes_steps_in_pairs(self) -> bool:
        return self.prefetch_stages == 2 or self.pipeline == "v2"

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(loop="classic")


def with_sides_swapped(fields: dict[str, str]) -> dict[str, str]:
    """An instance's fields, from those of a kernel that computes the transpose of its output."""
    return {_SIDED_FIELD.sub(lambda side: _OTHER_SIDE[side[0]], f): fields[f] for f in fields}


@rule("pipeline")
def _pipeline_exists(kernel: Classic, gpu: Gpu) -> Iterator[str]:
    if kernel.pipeline == "v4":
        yield "pipeline = v4 is for direct loads, which this template lacks; it could be v1, v2"
    if kernel.pipeline == "v1" and kernel.prefetch_stages > 2:
        yield f"pipeline v1 has no prefetch_stages = {kernel.prefetch_stages}; it could be 1, 2"
