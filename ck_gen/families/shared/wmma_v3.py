"""What the GEMMs on CK's WMMA V3 kernel have in common."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Habits, KernelName
from ck_gen.families.shared.fields import DTYPE, FLAG, parameter
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.permutable import Permutable
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import BlockTransfer
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.wmma import Wmma
from ck_gen.families.shared.xdl_v3 import XdlV3


@attrs.frozen(kw_only=True, slots=False)
class WmmaV3(Wmma, Permutable, XdlV3):
    pipelines: ClassVar[tuple[str, ...]] = ("v1", "v3")
    interwave_pipelines: ClassVar[tuple[str, ...]] = ("v1",)

    acc_dtype: str = parameter("AccDataType", DTYPE)
    permute_a: bool = parameter("PermuteA", FLAG, default=False)
    permute_b: bool = parameter("PermuteB", FLAG, default=False)

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        return [MultiDKernelName("kernel_gemm_wmma_cshuffle_v3", cls.header)]

    def type_string(self, gpu: Gpu) -> TypeString:
        return (
            super()
            .type_string(gpu)
            ._replace(name=self.template)
            .plus(KPack=self.k_of_one_step(gpu))
        )

    def operands_in_vectors(self, gpu: Gpu) -> Sequence[BlockTransfer]:
        """On gfx12, the plainest instances load by whole waves, which follow any layout."""
        operands = super().operands_in_vectors(gpu)
        if gpu.name.startswith("gfx12") and (self.pipeline, self.padding) == ("v1", "Default"):
            return [operand for operand in operands if operand.tile[2] != 8]
        return operands

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        """For wider vectors, its split-K kernels call an atomic add that CK never defines."""
        widest = {"i8": 1, "f32": 2} if gpu.name.startswith("gfx11") else {"i8": 1}
        return super().habits(gpu)._replace(writes_fp8=False, widest_outputs=widest)

    def lanes_in_swizzle(self, gpu: Gpu) -> int:
        return 64

    def llvm_options(self) -> tuple[str, ...]:
        """The GPUs with WMMA have no SDWA instructions to get wrong."""
        return ()

    def rules(self) -> Rules:
        return super().rules().plus(then=[_lanes_read_whole_vectors])


@rule("tile")
def _lanes_read_whole_vectors(kernel: WmmaV3, gpu: Gpu) -> Iterator[str]:
    k_of_a_lane = kernel.k_of_one_step(gpu) // gpu.wmma_k_parts
    for field, length in (("ak1", kernel.ak1), ("bk1", kernel.bk1)):
        if k_of_a_lane % length:
            yield (
                f"on {gpu.name}, a lane reads {k_of_a_lane} of K in one step, which is not a "
                f"multiple of {field} = {length}{could_be(field, [length // gpu.wmma_k_parts])}"
            )
