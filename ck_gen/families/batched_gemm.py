"""`DeviceBatchedGemmMultiD_Xdl_CShuffle_V3`: a batch of C = op(A B, D...)."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Call, KernelName
from ck_gen.families.shared.fields import (
    DTYPE,
    MATRIX_LAYOUT,
    POSITIVE,
    Several,
    parameter,
    same_as,
)
from ck_gen.families.shared.requirements import Requirements
from ck_gen.families.shared.rules import Rules
from ck_gen.families.shared.xdl import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.families.shared.xdl_gemm import MultiDKernelName, XdlGemm
from ck_gen.families.shared.xdl_rules import XDL_V3_RULES


@attrs.frozen(kw_only=True)
class BatchedGemm(XdlGemm):
    """`DeviceBatchedGemmMultiD_Xdl_CShuffle_V3`: a batch of C = op(A B, D...)."""

    family: ClassVar[str] = "batched_gemm"
    template: ClassVar[str] = "DeviceBatchedGemmMultiD_Xdl_CShuffle_V3"
    interface: ClassVar[str] = "DeviceBatchedGemmV2MultiD"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_batched_gemm_multiple_d_xdl_cshuffle_v3.hpp"
    c_vector_name: ClassVar[str] = "c_vectors[0]"

    d_layouts: tuple[str, ...] = parameter("DsLayout", Several(MATRIX_LAYOUT), ())
    d_dtypes: tuple[str, ...] = parameter("DsDataType", Several(DTYPE), ())
    c_vectors: tuple[int, ...] = parameter(
        "CDEShuffleBlockTransferScalarPerVectors", Several(POSITIVE)
    )
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("a_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("b_dtype"))
    a_lds_dtype: str = parameter("LDSTypeA", DTYPE, same_as("a_compute_dtype"))
    b_lds_dtype: str = parameter("LDSTypeB", DTYPE, same_as("b_compute_dtype"))

    @property
    def c_vector(self) -> int:  # type: ignore[override]
        return self.c_vectors[0] if self.c_vectors else 1

    def with_c_vector(self, width: int) -> "BatchedGemm":
        return self.vary(c_vectors=(width, *self.c_vectors[1:]))

    def lds_dtypes(self) -> tuple[str, str]:
        return self.a_lds_dtype, self.b_lds_dtype

    def rules(self) -> Rules:
        return XDL_V3_RULES

    def requirements(self, gpu: Gpu) -> Requirements:
        return self.gemm_requirements(gpu, takes_batch=True, is_limited_to_2_gb=True)

    def call(self) -> Call:
        return self.gemm_call(
            "a, b, ds, c, M, N, K, batch, stride_a, stride_b, stride_ds, stride_c, "
            "batch_stride_a, batch_stride_b, batch_stride_ds, batch_stride_c, "
            "a_op, b_op, c_op, split_k",
            zip(self.d_dtypes, self.d_layouts, strict=False),
            B=2,
        )

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_batched_gemm_xdl_cshuffle_v3_multi_d"
        return [MultiDKernelName(function, cls.header, COMPUTED_BY_CK)]
