"""Instances in Inductor's terms: its field names, and the C++ names that its sources define."""

import dataclasses
import functools
from collections.abc import Collection
from typing import Any

from ck_gen.catalog.columns import positions
from ck_gen.errors import CkGenError, Location
from ck_gen.families.shared.fields import (
    CONV_LAYOUT,
    DTYPE,
    ELEMENTWISE_OP,
    MATRIX_LAYOUT,
    FieldKind,
)
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.inductor.targets import TARGETS, Target
from ck_gen.model import Operation
from ck_gen.parse.outlines import read_declarations
from ck_gen.parse.session import Session
from ck_gen.spelling import spell

_TYPES = {
    "f16": "F16",
    "bf16": "BF16",
    "f32": "F32",
    "tf32": "TF32",
    "f8_fnuz": "F8",
    "f8_ocp": "F8",
    "bf8_fnuz": "BF8",
    "bf8_ocp": "BF8",
}
_KNOWN_VALUES: dict[FieldKind, Collection[str]] = {
    DTYPE: _TYPES,
    MATRIX_LAYOUT: ("Row", "Col"),
    CONV_LAYOUT: ("NHWGC", "GKYXC", "NHWGK", "NGCHW", "GKCYX", "NGKHW"),
    ELEMENTWISE_OP: ("PassThrough",),
}
_ENUMERATIONS = {
    "padding": "GemmSpecialization",
    "scheduler": "BlockGemmPipelineScheduler",
    "pipeline": "BlockGemmPipelineVersion",
    "specialization": "ConvolutionForwardSpecialization",
}
_CLUSTER = "block_transfer_cluster_lengths_m_block_m_per_block_n_block_n_per_block"
_VECTOR = "block_transfer_scalar_per_vector_n_per_block"
# Inductor's names for our fields, where they differ: in a GEMM's op, then in a convolution's.
_RENAMED = {
    "spatial_dims": ["n_dim_spatial"],
    "c_layout": ["c_layout", "e_layout"],
    "d_layouts": ["ds_layouts", "ds_layout"],
    "a_dtype": ["a_element_dtype"],
    "b_dtype": ["b_element_dtype"],
    "c_dtype": ["c_element_dtype", "e_element_dtype"],
    "d_dtypes": ["ds_element_dtypes", "ds_element_dtype"],
    "shuffle_dtype": ["c_shuffle_dtype"],
    "a_op": ["a_elementwise_op"],
    "b_op": ["b_elementwise_op"],
    "c_op": ["c_elementwise_op", "cde_elementwise_op"],
    "specialization": ["conv_forward_specialization"],
    "padding": ["gemm_specialization"],
    "ak1": ["a_k1", "ak1"],
    "bk1": ["b_k1", "bk1"],
    "a_cluster": ["a_block_transfer_thread_cluster_lengths_ak0_m_ak1"],
    "a_cluster_order": ["a_block_transfer_thread_cluster_arrange_order"],
    "a_access_order": ["a_block_transfer_src_access_order"],
    "a_vector_dim": ["a_block_transfer_src_vector_dim"],
    "a_vector": ["a_block_transfer_src_scalar_per_vector"],
    "a_lds_vector": ["a_block_transfer_dst_scalar_per_vector_ak1"],
    "a_lds_extra": ["a_block_lds_extra_m"],
    "b_cluster": ["b_block_transfer_thread_cluster_lengths_bk0_n_bk1"],
    "b_cluster_order": ["b_block_transfer_thread_cluster_arrange_order"],
    "b_access_order": ["b_block_transfer_src_access_order"],
    "b_vector_dim": ["b_block_transfer_src_vector_dim"],
    "b_vector": ["b_block_transfer_src_scalar_per_vector"],
    "b_lds_vector": ["b_block_transfer_dst_scalar_per_vector_bk1"],
    "b_lds_extra": ["b_block_lds_extra_n"],
    "m_xdl_per_shuffle": ["c_shuffle_m_xdl_per_wave_per_shuffle"],
    "n_xdl_per_shuffle": ["c_shuffle_n_xdl_per_wave_per_shuffle"],
    "c_cluster": [f"c_shuffle_{_CLUSTER}", f"cde_{_CLUSTER}"],
    "c_vectors": [f"c_shuffle_{_VECTOR}"],
    "c_vector": [f"cde_{_VECTOR}"],
    "scheduler": ["block_gemm_pipeline_scheduler"],
    "pipeline": ["block_gemm_pipeline_version"],
}


def why_unrenderable(kernel: XdlV3, declared: Operation) -> str | None:
    """`declared` is the template that Inductor renders it as."""
    for name, value in kernel.extra:
        if name not in positions(declared):
            return f"{declared.short_name} has no parameter for {name} = {spell(value)}"
    unusable = {field for field in TARGETS[kernel.family].unrenderable if getattr(kernel, field)}
    for kind, known in _KNOWN_VALUES.items():
        unusable.update(f for f in kernel.fields_of(kind) if getattr(kernel, f) not in known)
    for field in kernel.parameter_names():
        if field in unusable:
            return f"Inductor can't render {field} = {getattr(kernel, field)}"
    return None


@functools.cache
def _inductors_names(target: Target) -> dict[str, str]:
    theirs = {field.name for field in dataclasses.fields(target.op_class)}
    return {
        ours: next(name for name in _RENAMED.get(ours, [ours]) if name in theirs)
        for ours in target.rendered_family.parameter_names()
    }


def op_fields(kernel: XdlV3) -> dict[str, Any]:
    """The keywords of Inductor's op class."""
    target = TARGETS[kernel.family]
    rendered = target.as_rendered(kernel)
    dtype_fields = rendered.fields_of(DTYPE)
    fields: dict[str, Any] = {}
    for ours, theirs in _inductors_names(target).items():
        value = getattr(rendered, ours)
        if ours in _ENUMERATIONS:
            value = f"{_ENUMERATIONS[ours]}::{value}"
        elif ours in dtype_fields:
            value = _TYPES[value]
        elif ours == "c_vectors" and target.adds_epilogues:
            value = kernel.c_vector
        elif isinstance(value, bool):
            value = int(value)  # Inductor would print `False`, which is not C++
        fields[theirs] = value
    fields["extra"] = tuple((name, spell(value)) for name, value in kernel.extra)
    return fields


def rendered_template(session: Session, target: Target) -> Operation:
    for operation in read_declarations(session, target.header):
        if operation.short_name == target.template:
            return operation
    raise CkGenError(f"declares no {target.template}, which Inductor uses", Location(target.header))


def argument_order(target: Target, declared: Operation) -> list[tuple[str, str | None]]:
    """The template's arguments as this CK tree orders them: a field, or a name and its default.

    A default is a value in C++, or the name of the earlier argument that it follows.
    """
    places = positions(declared)
    fields = {places.get(ours): theirs for ours, theirs in _inductors_names(target).items()}
    order: list[tuple[str, str | None]] = []
    names, is_cut_off = [parameter.name for parameter in declared.parameters], False
    for index, parameter in enumerate(declared.parameters):
        if index in fields:
            order.append((fields[index], None))
        elif is_cut_off:
            order.append((parameter.name, None))
        elif parameter.default is not None:
            order.append((parameter.name, spell(parameter.default)))
        elif parameter.default_from:
            followed, _ = order[names.index(parameter.default_from)]
            order.append((parameter.name, followed))
        elif any(later in fields for later in range(index, len(declared.parameters))):
            message = f"{declared.short_name} needs {parameter.name}, which ck-gen doesn't know"
            raise CkGenError(message)
        else:
            order.append((parameter.name, None))  # Inductor leaves it out, unless an op has a value
            is_cut_off = True
    return order
