"""An instance's id: a hash of its meaning. Users store ids, so nothing here may ever change."""

import functools
import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from ck_gen.model import Instance, Operation, Parameter, Value, unqualified
from ck_gen.spelling import spell

ID_LENGTH = 12


class _Baseline(NamedTuple):
    """An operation as it stood when its ids were first given out.

    Its ids outlast new parameters: one that is not named here counts only when it is not at its
    default. An operation with no baseline counts every parameter.
    """

    parameters: frozenset[str]
    implied: Mapping[str, Value]
    """Parameters that still older trees lack. They count only when they have another value."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_XDL_V3 = _names("""
    ALayout BLayout ADataType BDataType CShuffleDataType AElementwiseOperation BElementwiseOperation
    GemmSpec BlockSize MPerBlock NPerBlock KPerBlock AK1 BK1 MPerXDL NPerXDL MXdlPerWave NXdlPerWave
    ABlockTransferThreadClusterLengths_AK0_M_AK1 ABlockTransferThreadClusterArrangeOrder
    ABlockTransferSrcAccessOrder ABlockTransferSrcVectorDim ABlockTransferSrcScalarPerVector
    ABlockTransferDstScalarPerVector_AK1 ABlockLdsExtraM
    BBlockTransferThreadClusterLengths_BK0_N_BK1 BBlockTransferThreadClusterArrangeOrder
    BBlockTransferSrcAccessOrder BBlockTransferSrcVectorDim BBlockTransferSrcScalarPerVector
    BBlockTransferDstScalarPerVector_BK1 BBlockLdsExtraN
    CShuffleMXdlPerWavePerShuffle CShuffleNXdlPerWavePerShuffle BlkGemmPipeSched BlkGemmPipelineVer
""")
_GEMM = _XDL_V3 | _names("""
    CLayout CDataType GemmAccDataType CElementwiseOperation ComputeTypeA ComputeTypeB
    CShuffleBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock
""")
_UNIVERSAL_GEMM = _GEMM | {"CShuffleBlockTransferScalarPerVector_NPerBlock"}
_BATCHED_GEMM = _GEMM | _names("""
    DsLayout DsDataType CDEShuffleBlockTransferScalarPerVectors LDSTypeA LDSTypeB
""")
_CONV = _XDL_V3 | _names("""
    NDimSpatial DsLayout ELayout DsDataType EDataType AccDataType CDEElementwiseOperation
    ConvForwardSpecialization CDEBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock
    CDEBlockTransferScalarPerVector_NPerBlock AComputeDataType BComputeDataType
""")
_BASELINES = {
    ("DeviceGemm_Xdl_CShuffleV3", "DeviceGemmV2"): _Baseline(
        _UNIVERSAL_GEMM, {"PermuteA": False, "PermuteB": False}
    ),
    ("DeviceBatchedGemmMultiD_Xdl_CShuffle_V3", "DeviceBatchedGemmV2MultiD"): _Baseline(
        _BATCHED_GEMM, {}
    ),
    ("DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3", "DeviceGroupedConvFwdMultipleABD"): (
        _Baseline(_CONV, {"DirectLoad": False})
    ),
}


def instance_id(instance: Instance) -> str:
    lines = list(_key(instance.operation))
    for name, value in sorted(meaningful_values(instance).items()):
        # Whether CK declares a flag as bool or as int makes no other kernel.
        lines.append(f"{name}={int(value) if isinstance(value, bool) else spell(value)}")
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:ID_LENGTH]


def meaningful_values(instance: Instance) -> dict[str, Value]:
    """The values without those that say only what an older CK, which lacked them, implied."""
    values = instance.values
    optional = _optional_parameters(instance.operation)
    for name in [p.name for p in optional if values[p.name] == p.default_in(values)]:
        del values[name]
    return values


def _key(operation: Operation) -> tuple[str, str]:
    return operation.short_name, unqualified(operation.interface.name)


@functools.cache
def _optional_parameters(operation: Operation) -> tuple[Parameter, ...]:
    """The parameters that an id may leave out, each with the value at which it does as default."""
    baseline = _BASELINES.get(_key(operation))
    declared = {parameter.name for parameter in operation.parameters}
    if baseline is None or not baseline.parameters <= declared:
        return ()
    return tuple(
        Parameter(p.name, p.kind, baseline.implied[p.name]) if p.name in baseline.implied else p
        for p in operation.parameters
        if p.name not in baseline.parameters
    )
