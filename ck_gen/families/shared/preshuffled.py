"""The GEMMs whose B lies in memory as a wave's registers hold it, and so bypasses LDS."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Blocks, Call, Habits, Tuning
from ck_gen.families.shared.multi_d import XdlMultiD
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tile_rules import vector_faults
from ck_gen.families.shared.tiled import BlockTransfer, Fields
from ck_gen.problems import signature

_LANES = 64
_FEWEST_STAGES_OF_V3 = 4


class Preshuffled(XdlMultiD):
    interwave_pipelines: ClassVar[tuple[str, ...]] = ()
    layers_lds_rows: ClassVar[bool] = False

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return (
            super()
            .habits(gpu)
            ._replace(preshuffles_b=True, instruction_sizes=(16,), lds_extra=(0,))
        )

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        """N and K must be in whole tiles anyway."""
        return super().usual_fields(given) | {"padding": "Default"}

    def rules(self) -> Rules:
        return super().rules().plus(then=[_lanes_load_b, _v3_has_its_stages])

    def operands_in_lds(self) -> Sequence[BlockTransfer]:
        return self.operands()[:1]

    def lds_buffers(self) -> int:
        return 1 if self.pipeline == "v1" else 2

    def blocks_of_b(self) -> signature.Preshuffled:
        return signature.Preshuffled(self.n_per_xdl, self.bk1)

    def in_whole_tiles(self) -> set[str]:
        return super().in_whole_tiles() | {"N", "K"}

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(is_preshuffled=True)

    def call(self) -> Call:
        return with_preshuffled_b(super().call(), self.blocks_of_b())


def with_preshuffled_b(call: Call, of_b: signature.Preshuffled) -> Call:
    """A wave's lanes take `n` columns, and then the next `k` of K in each."""
    blocks = (
        Blocks("N", "P", {"L": of_b.n}),
        Blocks("K", "O", {"W": max(_LANES // of_b.n, 1), "I": of_b.k}),
    )
    return call._replace(b=call.b._replace(axes="BPLOWI", order="BPOWLI"), blocks=blocks)


@rule("transfer")
def _lanes_load_b(kernel: Preshuffled, gpu: Gpu) -> Iterator[str]:
    if kernel.bk1 % kernel.ak1:
        yield (
            f"a lane holds bk1 = {kernel.bk1} of B, which is not a multiple of ak1 = {kernel.ak1}"
            f"{could_be('bk1', [kernel.ak1])}"
        )
    yield from vector_faults("b_vector", kernel.b_vector, kernel.bk1, kernel.b_dtype)


@rule("schedule")
def _v3_has_its_stages(kernel: Preshuffled, gpu: Gpu) -> Iterator[str]:
    if kernel.pipeline != "v3":
        return
    if kernel.m_xdl_per_wave < _FEWEST_STAGES_OF_V3:
        yield (
            f"pipeline = v3 needs m_xdl_per_wave of at least {_FEWEST_STAGES_OF_V3}, not "
            f"{kernel.m_xdl_per_wave}; pipeline could be v1"
        )
    if kernel.a_vector != kernel.ak1:
        yield (
            f"pipeline = v3 writes each load of A to LDS at once, but a_vector = {kernel.a_vector} "
            f"is not ak1 = {kernel.ak1}"
        )
