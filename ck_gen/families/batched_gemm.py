"""`DeviceBatchedGemmMultiD_Xdl_CShuffle_V3`: a batch of C = op(A B, D...)."""

from typing import ClassVar

import attrs

from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.fields import DTYPE, parameter, same_as
from ck_gen.families.shared.multi_d import MultiD, MultiDKernelName
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.families.shared.xdl_v3 import XdlV3


@attrs.frozen(kw_only=True)
class BatchedGemm(MultiD, XdlV3):
    """`DeviceBatchedGemmMultiD_Xdl_CShuffle_V3`: a batch of C = op(A B, D...)."""

    family: ClassVar[str] = "batched_gemm"
    template: ClassVar[str] = "DeviceBatchedGemmMultiD_Xdl_CShuffle_V3"
    interface: ClassVar[str] = "DeviceBatchedGemmV2MultiD"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_batched_gemm_multiple_d_xdl_cshuffle_v3.hpp"
    printed_name: ClassVar[str] = "DeviceBatchedGemmXdlUniversal"
    is_prunable: ClassVar[bool] = True
    arguments: ClassVar[str] = (
        "a, b, ds, c, M, N, K, batch, stride_a, stride_b, stride_ds, stride_c, "
        "batch_stride_a, batch_stride_b, batch_stride_ds, batch_stride_c, "
        "a_op, b_op, c_op, split_k"
    )
    takes_batch: ClassVar[bool] = True

    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("a_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("b_dtype"))
    a_lds_dtype: str = parameter("LDSTypeA", DTYPE, same_as("a_compute_dtype"))
    b_lds_dtype: str = parameter("LDSTypeB", DTYPE, same_as("b_compute_dtype"))

    def lds_dtypes(self) -> tuple[str, str]:
        return self.a_lds_dtype, self.b_lds_dtype

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_batched_gemm_xdl_cshuffle_v3_multi_d"
        return [MultiDKernelName(function, cls.header, COMPUTED_BY_CK)]
