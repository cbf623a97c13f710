"""Kernels in Inductor's terms: its field names, and the C++ names that its sources define."""

import dataclasses
from typing import Any, NamedTuple

import attrs

from ck_gen.errors import CkGenError
from ck_gen.families import Kernel
from ck_gen.families.shared.xdl import BatchedGemm, GroupedConvFwd, UniversalGemm
from ck_gen.inductor.ck4inductor import _op
from ck_gen.inductor.ck4inductor.batched_universal_gemm.op import CKBatchedGemmOperation
from ck_gen.inductor.ck4inductor.grouped_conv_fwd.op import CKGroupedConvFwdOp
from ck_gen.inductor.ck4inductor.universal_gemm.op import CKGemmOperation
from ck_gen.inductor.derive import as_batched
from ck_gen.model import Operation
from ck_gen.spelling import spell

_TYPES = {name: name.upper() for name in ("f16", "bf16", "f32", "tf32")} | {
    f"{name}_{kind}": name.upper() for name in ("f8", "bf8") for kind in ("fnuz", "ocp")
}
_LAYOUTS = ("Row", "Col", "NHWGC", "GKYXC", "NHWGK", "NGCHW", "GKCYX", "NGKHW")
_ENUMERATIONS = {
    "padding": "GemmSpecialization",
    "scheduler": "BlockGemmPipelineScheduler",
    "pipeline": "BlockGemmPipelineVersion",
    "specialization": "ConvolutionForwardSpecialization",
}
# Inductor's names for our fields, where they differ. A class has one of those in each entry.
_RENAMED = {
    "spatial_dims": "n_dim_spatial",
    "c_layout": "c_layout e_layout",
    "d_layouts": "ds_layouts ds_layout",
    "c_dtype": "c_element_dtype e_element_dtype",
    "d_dtypes": "ds_element_dtypes ds_element_dtype",
    "shuffle_dtype": "c_shuffle_dtype",
    "c_op": "c_elementwise_op cde_elementwise_op",
    "specialization": "conv_forward_specialization",
    "padding": "gemm_specialization",
    "m_xdl_per_shuffle": "c_shuffle_m_xdl_per_wave_per_shuffle",
    "n_xdl_per_shuffle": "c_shuffle_n_xdl_per_wave_per_shuffle",
    "scheduler": "block_gemm_pipeline_scheduler",
    "pipeline": "block_gemm_pipeline_version",
    **{
        ours: f"c_shuffle_block_transfer_{tail} cde_block_transfer_{tail}"
        for ours, tail in {
            "c_cluster": "cluster_lengths_m_block_m_per_block_n_block_n_per_block",
            "c_vector": "scalar_per_vector_n_per_block",
            "c_vectors": "scalar_per_vector_n_per_block",
        }.items()
    },
    **{
        ours: theirs
        for x, d in ("am", "bn")
        for ours, theirs in {
            f"{x}_dtype": f"{x}_element_dtype",
            f"{x}_op": f"{x}_elementwise_op",
            f"{x}k1": f"{x}k1 {x}_k1",
            f"{x}_cluster": f"{x}_block_transfer_thread_cluster_lengths_{x}k0_{d}_{x}k1",
            f"{x}_cluster_order": f"{x}_block_transfer_thread_cluster_arrange_order",
            f"{x}_access_order": f"{x}_block_transfer_src_access_order",
            f"{x}_vector_dim": f"{x}_block_transfer_src_vector_dim",
            f"{x}_vector": f"{x}_block_transfer_src_scalar_per_vector",
            f"{x}_lds_vector": f"{x}_block_transfer_dst_scalar_per_vector_{x}k1",
            f"{x}_lds_extra": f"{x}_block_lds_extra_{d}",
        }.items()
    },
}


class Target(NamedTuple):
    """How Inductor renders a family."""

    op_class: type[_op.Op]
    shape: type[BatchedGemm | GroupedConvFwd]
    """The family whose parameters Inductor's template has."""
    header: str
    template: str


TARGETS: dict[type[Kernel], Target] = {
    UniversalGemm: Target(
        CKGemmOperation,
        BatchedGemm,
        "ck/tensor_operation/gpu/device/impl/device_gemm_multiple_d_xdl_cshuffle_v3.hpp",
        "DeviceGemmMultiD_Xdl_CShuffle_V3",
    ),
    BatchedGemm: Target(
        CKBatchedGemmOperation, BatchedGemm, BatchedGemm.header, BatchedGemm.template
    ),
    GroupedConvFwd: Target(
        CKGroupedConvFwdOp, GroupedConvFwd, GroupedConvFwd.header, GroupedConvFwd.template
    ),
}


def as_rendered(kernel: Kernel) -> BatchedGemm | GroupedConvFwd:
    """The kernel with the parameters that Inductor's template takes."""
    return as_batched(kernel) if isinstance(kernel, UniversalGemm) else kernel


def renderings(kernel: Kernel) -> list[Kernel]:
    """Each form that must be sound. For a bias or row-wise scales, Inductor shuffles in f32."""
    plain = as_rendered(kernel)
    widened = attrs.evolve(plain, shuffle_dtype="f32")
    return [plain, widened] if isinstance(kernel, UniversalGemm) else [plain]


def why_unrenderable(kernel: Kernel) -> str | None:
    for field in kernel.parameter_names():
        value = getattr(kernel, field)
        if (
            (field.endswith("_dtype") and value not in _TYPES)
            or (field.endswith("_layout") and value not in _LAYOUTS)
            or (field.endswith("_op") and value != "PassThrough")
            or (field.startswith(("d_", "permute_")) and value)
        ):
            return f"Inductor can't render {field} = {value}"
    return None


def _their_fields(target: Target) -> dict[str, str]:
    theirs = {field.name for field in dataclasses.fields(target.op_class)}
    return {
        ours: next(name for name in _RENAMED.get(ours, ours).split() if name in theirs)
        for ours in target.shape.parameter_names()
    }


def op_fields(kernel: Kernel) -> dict[str, Any]:
    """The keywords of Inductor's op class."""
    rendered = as_rendered(kernel)
    fields = {}
    for ours, theirs in _their_fields(TARGETS[type(kernel)]).items():
        value = getattr(rendered, ours)
        if ours in _ENUMERATIONS:
            value = f"{_ENUMERATIONS[ours]}::{value}"
        elif ours.endswith("_dtype"):
            value = _TYPES[value]
        elif ours == "c_vectors" and isinstance(kernel, UniversalGemm):
            value = kernel.c_vector  # Inductor makes the tuple itself
        fields[theirs] = int(value) if isinstance(value, bool) else value  # `False` is no C++
    return fields


def argument_order(target: Target, declared: Operation) -> list[tuple[str, str | None]]:
    """The template's arguments as this CK tree orders them: a field, or a name and its default."""
    parameters = target.shape.parameter_names()
    fields = {parameters[ours]: theirs for ours, theirs in _their_fields(target).items()}
    order: list[tuple[str, str | None]] = []
    for index, parameter in enumerate(declared.parameters):
        if parameter.name in fields:
            order.append((fields[parameter.name], None))
        elif parameter.default is not None:
            order.append((parameter.name, spell(parameter.default)))
        elif any(later.name in fields for later in declared.parameters[index:]):
            raise CkGenError(f"{target.template} needs {parameter.name}, which ck-gen doesn't know")
        else:
            break
    return order
