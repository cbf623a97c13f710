"""`DeviceGemmMultiD_BlockScale_Xdl_CShuffle_V3_BPreshuffle`: block scales, rearranged weights."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.block_scaled import BlockScaled, v3_takes_rows_in_pairs
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.preshuffled import Preshuffled
from ck_gen.families.shared.rules import Rules
from ck_gen.families.shared.tiled import DEVICE_HEADERS
from ck_gen.problems.signature import Signature


@attrs.frozen(kw_only=True)
class GemmBlockScalePreshuffled(BlockScaled, Preshuffled):
    """C = op(A B, D...), with a factor for each block, and B as a wave's registers hold it."""

    family: ClassVar[str] = "gemm_block_scale_preshuffled"
    template: ClassVar[str] = "DeviceGemmMultiD_BlockScale_Xdl_CShuffle_V3_BPreshuffle"
    interface: ClassVar[str] = "DeviceGemmMultipleD_BlockScale_BPreshuffle"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_gemm_multiple_d_xdl_cshuffle_v3_blockscale_bpreshuffle.hpp"
    )

    def rules(self) -> Rules:
        return super().rules().plus(then=[v3_takes_rows_in_pairs])

    def scale_layouts(self) -> tuple[str, str]:
        return "Col", "Col"

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return ["gemm_blockscale_wp"] if asked.a.scales and asked.b.blocks else []

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_gemm_xdl_cshuffle_v3_multi_d_blockscale_b_preshuffle"
        return [MultiDKernelName(function, cls.header, cls.computed_by_ck)]
