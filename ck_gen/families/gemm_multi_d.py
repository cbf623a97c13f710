"""`DeviceGemmMultiD_Xdl_CShuffle_V3`: C = op(A B, D...), with split-K."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.multi_d import MultiDKernelName, XdlMultiD
from ck_gen.families.shared.tiled import DEVICE_HEADERS
from ck_gen.problems.signature import Signature


@attrs.frozen(kw_only=True)
class GemmMultiD(XdlMultiD):
    """`DeviceGemmMultiD_Xdl_CShuffle_V3`: C = op(A B, D...), with split-K."""

    family: ClassVar[str] = "gemm_multi_d"
    template: ClassVar[str] = "DeviceGemmMultiD_Xdl_CShuffle_V3"
    interface: ClassVar[str] = "DeviceGemmMultipleDSplitK"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_gemm_multiple_d_xdl_cshuffle_v3.hpp"
    is_prunable: ClassVar[bool] = True

    def why_no_atomics(self, gpu: Gpu) -> str:
        if gpu.has_wmma and self.c_vector == 1:
            return f"on {gpu.name}, split-K needs c_vectors[0] above 1"
        return super().why_no_atomics(gpu)

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return (
            ["gemm_multiply_multiply"]
            if asked.epilogue.name == "MultiplyMultiply" and not asked.b.blocks
            else []
        )

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_gemm_xdl_cshuffle_v3_multi_d"
        return [MultiDKernelName(function, cls.header, cls.computed_by_ck)]
