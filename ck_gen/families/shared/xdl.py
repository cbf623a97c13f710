"""The three typed families. All run on CK's XDL C-shuffle V3 kernels, and share most fields."""

from collections.abc import Mapping
from typing import ClassVar

import attrs

from ck_gen.ck import names
from ck_gen.ck.names import PADDINGS, PIPELINES
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.fields import (
    FLAG,
    INDEX,
    POSITIVE,
    Name,
    OneOrSeveral,
    Several,
    parameter,
    same_as,
)
from ck_gen.model import Value

_IMPL = "ck/tensor_operation/gpu/device/impl"
DTYPE = Name(names.DATA_TYPES)
MATRIX = Name(names.GEMM_LAYOUTS)
TENSOR = Name(names.CONV_LAYOUTS)
ELEMENTWISE = Name(names.ELEMENTWISE)
CLUSTER = Several(POSITIVE, 3)
ORDER = Several(INDEX, 3)
SHUFFLE_CLUSTER = Several(POSITIVE, 4)
Triple = tuple[int, int, int]


@attrs.frozen(kw_only=True)
class XdlKernel(Family):
    """The tile, the block transfers, the shuffle and the pipeline."""

    a_op: str = parameter("AElementwiseOperation", ELEMENTWISE, "PassThrough")
    b_op: str = parameter("BElementwiseOperation", ELEMENTWISE, "PassThrough")
    shuffle_dtype: str = parameter("CShuffleDataType", DTYPE)
    padding: str = parameter("GemmSpec", Name(PADDINGS))

    block_size: int = parameter("BlockSize", POSITIVE)
    m_per_block: int = parameter("MPerBlock", POSITIVE)
    n_per_block: int = parameter("NPerBlock", POSITIVE)
    k_per_block: int = parameter("KPerBlock", POSITIVE)
    ak1: int = parameter("AK1", POSITIVE)
    bk1: int = parameter("BK1", POSITIVE)
    m_per_xdl: int = parameter("MPerXDL", POSITIVE)
    n_per_xdl: int = parameter("NPerXDL", POSITIVE)
    m_xdl_per_wave: int = parameter("MXdlPerWave", POSITIVE)
    n_xdl_per_wave: int = parameter("NXdlPerWave", POSITIVE)

    a_cluster: Triple = parameter("ABlockTransferThreadClusterLengths_AK0_M_AK1", CLUSTER)
    a_cluster_order: Triple = parameter("ABlockTransferThreadClusterArrangeOrder", ORDER)
    a_access_order: Triple = parameter("ABlockTransferSrcAccessOrder", ORDER)
    a_vector_dim: int = parameter("ABlockTransferSrcVectorDim", INDEX)
    a_vector: int = parameter("ABlockTransferSrcScalarPerVector", POSITIVE)
    a_lds_vector: int = parameter("ABlockTransferDstScalarPerVector_AK1", POSITIVE)
    a_lds_extra: bool = parameter("ABlockLdsExtraM", FLAG)

    b_cluster: Triple = parameter("BBlockTransferThreadClusterLengths_BK0_N_BK1", CLUSTER)
    b_cluster_order: Triple = parameter("BBlockTransferThreadClusterArrangeOrder", ORDER)
    b_access_order: Triple = parameter("BBlockTransferSrcAccessOrder", ORDER)
    b_vector_dim: int = parameter("BBlockTransferSrcVectorDim", INDEX)
    b_vector: int = parameter("BBlockTransferSrcScalarPerVector", POSITIVE)
    b_lds_vector: int = parameter("BBlockTransferDstScalarPerVector_BK1", POSITIVE)
    b_lds_extra: bool = parameter("BBlockLdsExtraN", FLAG)

    m_xdl_per_shuffle: int = parameter("CShuffleMXdlPerWavePerShuffle", POSITIVE)
    n_xdl_per_shuffle: int = parameter("CShuffleNXdlPerWavePerShuffle", POSITIVE)

    scheduler: str = parameter("BlkGemmPipeSched", Name(names.SCHEDULERS), "Intrawave")
    pipeline: str = parameter("BlkGemmPipelineVer", Name(PIPELINES), "v1")


@attrs.frozen(kw_only=True)
class Gemm(XdlKernel):
    """What the plain and the batched GEMM share."""

    a_layout: str = parameter("ALayout", MATRIX)
    b_layout: str = parameter("BLayout", MATRIX)
    c_layout: str = parameter("CLayout", MATRIX)
    a_dtype: str = parameter("ADataType", DTYPE)
    b_dtype: str = parameter("BDataType", DTYPE)
    c_dtype: str = parameter("CDataType", DTYPE)
    acc_dtype: str = parameter("GemmAccDataType", DTYPE)
    c_op: str = parameter("CElementwiseOperation", ELEMENTWISE, "PassThrough")
    c_cluster: tuple[int, ...] = parameter(
        "CShuffleBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )


@attrs.frozen(kw_only=True)
class UniversalGemm(Gemm):
    """`DeviceGemm_Xdl_CShuffleV3`: C = A B, with split-K."""

    family: ClassVar[str] = "universal_gemm"
    template: ClassVar[str] = "DeviceGemm_Xdl_CShuffleV3"
    interface: ClassVar[str] = "DeviceGemmV2"
    header: ClassVar[str] = f"{_IMPL}/device_gemm_xdl_cshuffle_v3.hpp"
    later_added: ClassVar[Mapping[str, Value]] = {"PermuteA": False, "PermuteB": False}

    c_vector: int = parameter("CShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))
    permute_a: bool = parameter("PermuteA", FLAG, default=False)
    permute_b: bool = parameter("PermuteB", FLAG, default=False)


@attrs.frozen(kw_only=True)
class BatchedGemm(Gemm):
    """`DeviceBatchedGemmMultiD_Xdl_CShuffle_V3`: a batch of C = op(A B, D...)."""

    family: ClassVar[str] = "batched_gemm"
    template: ClassVar[str] = "DeviceBatchedGemmMultiD_Xdl_CShuffle_V3"
    interface: ClassVar[str] = "DeviceBatchedGemmV2MultiD"
    header: ClassVar[str] = f"{_IMPL}/device_batched_gemm_multiple_d_xdl_cshuffle_v3.hpp"

    d_layouts: tuple[str, ...] = parameter("DsLayout", Several(MATRIX), ())
    d_dtypes: tuple[str, ...] = parameter("DsDataType", Several(DTYPE), ())
    c_vectors: tuple[int, ...] = parameter(
        "CDEShuffleBlockTransferScalarPerVectors", Several(POSITIVE)
    )
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("a_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("b_dtype"))
    a_lds_dtype: str = parameter("LDSTypeA", DTYPE, same_as("a_compute_dtype"))
    b_lds_dtype: str = parameter("LDSTypeB", DTYPE, same_as("b_compute_dtype"))

    @property
    def c_vector(self) -> int:
        return self.c_vectors[0] if self.c_vectors else 1


@attrs.frozen(kw_only=True)
class GroupedConvFwd(XdlKernel):
    """`DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3`: A is the input, B the weights, and C
    (CK's E) the output."""

    family: ClassVar[str] = "grouped_conv_fwd"
    template: ClassVar[str] = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3"
    interface: ClassVar[str] = "DeviceGroupedConvFwdMultipleABD"
    header: ClassVar[str] = f"{_IMPL}/device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp"
    later_added: ClassVar[Mapping[str, Value]] = {"DirectLoad": False}

    spatial_dims: int = parameter("NDimSpatial", POSITIVE)
    a_layout: str = parameter("ALayout", TENSOR)
    b_layout: str = parameter("BLayout", TENSOR)
    d_layouts: tuple[str, ...] = parameter("DsLayout", Several(TENSOR), ())
    c_layout: str = parameter("ELayout", TENSOR)
    a_dtype: str = parameter("ADataType", OneOrSeveral(DTYPE))
    b_dtype: str = parameter("BDataType", OneOrSeveral(DTYPE))
    d_dtypes: tuple[str, ...] = parameter("DsDataType", Several(DTYPE), ())
    c_dtype: str = parameter("EDataType", DTYPE)
    acc_dtype: str = parameter("AccDataType", DTYPE)
    c_op: str = parameter("CDEElementwiseOperation", ELEMENTWISE, "PassThrough")
    specialization: str = parameter("ConvForwardSpecialization", Name(names.CONV_SPECIALIZATIONS))
    c_cluster: tuple[int, ...] = parameter(
        "CDEBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    c_vector: int = parameter("CDEBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("AComputeDataType", DTYPE, same_as("a_dtype"))
    b_compute_dtype: str = parameter("BComputeDataType", DTYPE, same_as("a_compute_dtype"))
    direct_load: bool = parameter("DirectLoad", FLAG, default=False)
