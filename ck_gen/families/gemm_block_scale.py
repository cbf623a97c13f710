"""`DeviceGemmMultiD_ABScale_Xdl_CShuffle_V3`: the multi-D GEMM with a factor for each block."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.block_scaled import BlockScaled
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.tiled import DEVICE_HEADERS
from ck_gen.problems.signature import Signature


@attrs.frozen(kw_only=True)
class GemmBlockScale(BlockScaled):
    """C = op(A B, D...), with a factor for each block of A and of B, laid out like its matrix."""

    family: ClassVar[str] = "gemm_block_scale"
    template: ClassVar[str] = "DeviceGemmMultiD_ABScale_Xdl_CShuffle_V3"
    interface: ClassVar[str] = "DeviceGemmMultipleD_ABScale"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_gemm_multiple_d_xdl_cshuffle_v3_ab_scale.hpp"

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return (
            ["gemm_ab_scale"] if asked.a.scales and asked.a.scales.k and not asked.b.blocks else []
        )

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_gemm_xdl_cshuffle_v3"
        return [MultiDKernelName(function, cls.header, cls.computed_by_ck, grid_word="ABScale")]
