"""`DeviceGemmMultiD_Xdl_CShuffle_V3_BPreshuffle`: the multi-D GEMM with rearranged weights."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.preshuffled import Preshuffled
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.problems.signature import Signature


@attrs.frozen(kw_only=True)
class GemmPreshuffled(Preshuffled):
    """C = op(A B, D...), with split-K, and with B as a wave's registers hold it."""

    family: ClassVar[str] = "gemm_preshuffled"
    template: ClassVar[str] = "DeviceGemmMultiD_Xdl_CShuffle_V3_BPreshuffle"
    interface: ClassVar[str] = "DeviceGemmMultipleDSplitKBPreShuffle"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_gemm_multiple_d_xdl_cshuffle_v3_b_preshuffle.hpp"
    )
    pipelines: ClassVar[tuple[str, ...]] = ("v1", "v2", "v3")

    def prefetched_steps(self, gpu: Gpu) -> int:
        return 3 if self.pipeline == "v2" else 2

    def takes_short_fp8_instruction(self) -> bool:
        return self.k_per_block < 128

    def shuffled_along_n(self, n_xdl_per_wave: int) -> int:
        return self.n_xdl_per_shuffle

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        is_scaled = asked.epilogue.name == "MultiplyMultiply"
        return ["gemm_multiply_multiply_wp"] if is_scaled and asked.b.blocks else []

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_gemm_xdl_cshuffle_v3_multi_d_b_preshuffle"
        return [MultiDKernelName(function, cls.header, COMPUTED_BY_CK)]
