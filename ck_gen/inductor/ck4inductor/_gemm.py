"""The fields of both GEMM ops. Inductor knows them by these names."""

from __future__ import annotations

from collections.abc import ItemsView
from dataclasses import dataclass
from typing import Any

from ._op import Multiples, Op, Provenance, note_field
from ._problem import Problem
from ._sizes import is_gemm_within_limits

_ROW_WISE_SCALES = ("MultiplyMultiply", "MultiplyMultiplyAdd")
_WIDTHS = "c_shuffle_block_transfer_scalar_per_vector_n_per_block"


@dataclass
class GemmOp(Op):
    a_layout: str
    b_layout: str
    ds_layouts: tuple[str, ...]
    c_layout: str
    a_element_dtype: str
    b_element_dtype: str
    ds_element_dtypes: tuple[str, ...]
    c_element_dtype: str
    acc_dtype: str
    c_shuffle_dtype: str
    a_elementwise_op: str
    b_elementwise_op: str
    c_elementwise_op: str
    gemm_specialization: str
    block_size: int
    m_per_block: int
    n_per_block: int
    k_per_block: int
    a_k1: int
    b_k1: int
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
    c_shuffle_block_transfer_cluster_lengths_m_block_m_per_block_n_block_n_per_block: tuple[
        int, ...
    ]
    c_shuffle_block_transfer_scalar_per_vector_n_per_block: int | tuple[int, ...]
    block_gemm_pipeline_scheduler: str
    block_gemm_pipeline_version: str
    a_compute_dtype: str | None = None
    b_compute_dtype: str | None = None
    a_lds_dtype: str | None = None
    b_lds_dtype: str | None = None
    provenance: Provenance | None = note_field()
    is_wmma: bool = False
    extra: tuple[tuple[str, str], ...] = ()
    vectors: Multiples = note_field(())
    tiles: Multiples = note_field(())
    least_k: int = note_field(1)
    prebuilt: tuple[str, ...] | None = note_field()

    def variants_for(self, problem: Problem) -> list[GemmOp]:
        a, b, *_ = problem.inputs
        # Inductor would drop another layout too, but asking it would leave needless guards.
        if (self.a_layout, self.b_layout) != (a.layout, b.layout):
            return []
        sizes = {"M": a.size[-2], "N": b.size[-1], "K": a.size[-1]}
        tile = self.m_per_block, self.n_per_block
        fits = self.takes(sizes, sizes["K"]) and is_gemm_within_limits(problem, *tile)
        return [self] if fits else []

    def dict_items(self) -> ItemsView[str, Any]:
        arguments = dict(super().dict_items())
        if self.c_elementwise_op in _ROW_WISE_SCALES and len(self.ds_layouts) >= 2:
            # Inductor passes both scales with stride 0, so only the layout says along which side
            # each one runs. It takes that from their strides, and a column of scales has (1, 1).
            arguments["ds_layouts"] = layouts = ("Col", "Row", *self.ds_layouts[2:])
            # It also gives each a width of 1, with which some CKs repeat one value along N.
            width, *_ = arguments[_WIDTHS]
            arguments[_WIDTHS] = (width, *(width if each == "Row" else 1 for each in layouts))
        return arguments.items()
