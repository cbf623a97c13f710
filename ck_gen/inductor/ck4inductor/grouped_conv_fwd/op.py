from __future__ import annotations

import math
from collections.abc import ItemsView
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from .._op import Multiples, Op, Provenance, note_field
from .._problem import Problem
from .._sizes import is_convolution_within_limits


@dataclass
class CKGroupedConvFwdOp(Op):
    """The arguments of `DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3`."""

    family: ClassVar[str] = "grouped_conv_fwd"

    n_dim_spatial: int
    a_layout: str
    b_layout: str
    ds_layout: tuple[str, ...]
    e_layout: str
    a_element_dtype: str
    b_element_dtype: str
    acc_dtype: str
    c_shuffle_dtype: str
    ds_element_dtype: tuple[str, ...]
    e_element_dtype: str
    a_elementwise_op: str
    b_elementwise_op: str
    cde_elementwise_op: str
    conv_forward_specialization: str
    gemm_specialization: str
    block_size: int
    m_per_block: int
    n_per_block: int
    k_per_block: int
    ak1: int
    bk1: int
    m_per_xdl: int
    n_per_xdl: int
    m_xdl_per_wave: int
    n_xdl_per_wave: int
    a_block_transfer_thread_cluster_lengths_ak0_m_ak1: tuple[int, ...]
    a_block_transfer_thread_cluster_arrange_order: tuple[int, ...]
    a_block_transfer_src_access_order: tuple[int, ...]
    a_block_transfer_src_vector_dim: int
    a_block_transfer_src_scalar_per_vector: int
    a_block_transfer_dst_scalar_per_vector_ak1: int
    a_block_lds_extra_m: int
    b_block_transfer_thread_cluster_lengths_bk0_n_bk1: tuple[int, ...]
    b_block_transfer_thread_cluster_arrange_order: tuple[int, ...]
    b_block_transfer_src_access_order: tuple[int, ...]
    b_block_transfer_src_vector_dim: int
    b_block_transfer_src_scalar_per_vector: int
    b_block_transfer_dst_scalar_per_vector_bk1: int
    b_block_lds_extra_n: int
    c_shuffle_m_xdl_per_wave_per_shuffle: int
    c_shuffle_n_xdl_per_wave_per_shuffle: int
    cde_block_transfer_cluster_lengths_m_block_m_per_block_n_block_n_per_block: tuple[int, ...]
    cde_block_transfer_scalar_per_vector_n_per_block: int
    block_gemm_pipeline_scheduler: str
    block_gemm_pipeline_version: str
    a_compute_dtype: str | None = None
    b_compute_dtype: str | None = None
    direct_load: int | None = None
    provenance: Provenance | None = note_field()
    is_wmma: bool = False
    extra: tuple[tuple[str, str], ...] = ()
    vectors: Multiples = note_field(())
    tiles: Multiples = note_field(())
    least_k: int = note_field(1)
    prebuilt: tuple[str, ...] | None = note_field()

    def variants_for(self, problem: Problem) -> list[CKGroupedConvFwdOp]:
        """For a 3D problem, PyTorch relabels the channels-last ops from version 2.16 on."""
        is_transposed = self.e_layout == "NGKHW"
        if is_transposed and any(operand.is_dynamic for operand in problem.inputs):
            return []  # only a channels-last problem may be dynamic
        sizes, tile = _sizes(problem), (self.m_per_block, self.n_per_block, self.k_per_block)
        if not self.takes(sizes, sizes["C * filter"]):
            return []
        if not is_convolution_within_limits(problem, *tile, is_transposed):
            return []
        if sizes["C"] == 1 and self.e_layout == "NHWGK":
            # With one channel both layouts are the same bytes, and Inductor sees the other one.
            return [self, replace(self, a_layout="NGCHW", b_layout="GKCYX")]
        return [self]

    def dict_items(self) -> ItemsView[str, Any]:
        arguments = dict(super().dict_items())
        if (self.a_layout, self.e_layout) == ("NGCHW", "NHWGK"):  # CK has no such mixture
            arguments |= {"a_layout": "NHWGC", "b_layout": "GKYXC"}
        return arguments.items()


def _sizes(problem: Problem) -> dict[str, Any]:
    _, channels, *image = problem.inputs[0].size
    _, _, *taps = problem.inputs[1].size
    _, filters, *output = problem.output.size
    return {
        "C": channels,
        "G * C": channels,
        "K": filters,
        "C * filter": channels * math.prod(taps),
        "input pixels": math.prod(image),
        "output pixels": math.prod(output),
    }
