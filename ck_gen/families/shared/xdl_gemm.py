"""What the GEMMs on CK's XDL C-shuffle V3 kernels have in common."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import FP8_TYPES
from ck_gen.families.shared.abilities import Call, KernelName
from ck_gen.families.shared.fields import DTYPE, ELEMENTWISE_OP, MATRIX_LAYOUT, parameter
from ck_gen.families.shared.geometry import prefetched_steps
from ck_gen.families.shared.requirements import (
    GemmRequirements,
    Multiple,
    whole_tiles,
    whole_vectors,
)
from ck_gen.families.shared.rules import Violation
from ck_gen.families.shared.shapes import GemmShape, Shape
from ck_gen.families.shared.trials import gemm_trials
from ck_gen.families.shared.xdl import SHUFFLE_CLUSTER, XdlV3, tensor


@attrs.frozen(kw_only=True)
class XdlGemm(XdlV3):
    problem: ClassVar[type[Shape]] = GemmShape

    a_layout: str = parameter("ALayout", MATRIX_LAYOUT)
    b_layout: str = parameter("BLayout", MATRIX_LAYOUT)
    c_layout: str = parameter("CLayout", MATRIX_LAYOUT)
    a_dtype: str = parameter("ADataType", DTYPE)
    b_dtype: str = parameter("BDataType", DTYPE)
    c_dtype: str = parameter("CDataType", DTYPE)
    acc_dtype: str = parameter("GemmAccDataType", DTYPE)
    c_op: str = parameter("CElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    c_cluster: tuple[int, ...] = parameter(
        "CShuffleBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )

    def gemm_requirements(
        self, gpu: Gpu, *, takes_batch: bool, is_limited_to_2_gb: bool
    ) -> GemmRequirements:
        why_no_split_k = ""
        if self.c_dtype not in gpu.split_k_types:
            why_no_split_k = f"{gpu.name} can't add to {self.c_dtype} atomically"
        return GemmRequirements(
            fault=next(self._faults(gpu), None),
            multiples=tuple(self._multiples()),
            pipeline=self.pipeline,
            k_per_block=self.k_per_block,
            prefetched_steps=prefetched_steps(self, gpu),
            limited_bytes=self.whole_element_bytes() if is_limited_to_2_gb else (0, 0, 0),
            takes_batch=takes_batch,
            pads_k="K" in self.padded(),
            split_k_step=math.lcm(self.ak1, self.bk1),
            why_no_split_k=why_no_split_k,
        )

    def gemm_call(
        self, arguments: str, ds: Iterable[tuple[str, str]] = (), **more_sizes: int
    ) -> Call:
        """`ds` has the type and the layout of each D."""
        a_order = "BMK" if self.a_layout == "Row" else "BKM"
        b_order = "BKN" if self.b_layout == "Row" else "BNK"
        tensors = [
            tensor(self.a_dtype, "BMK", a_order, self.a_compute_dtype),
            tensor(self.b_dtype, "BNK", b_order, self.b_compute_dtype),
        ]
        for dtype, layout in (*ds, (self.c_dtype, self.c_layout)):
            tensors.append(tensor(dtype, "BMN", "BMN" if layout == "Row" else "BNM"))
        sizes = {"M": 2 * self.m_per_block, "N": 2 * self.n_per_block, "K": 16 * self.k_per_block}
        return self.make_call(arguments, tensors, {**sizes, **more_sizes, "split_k": 1})

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        # Each part of a split K passes through c_op on its own, so a sum of them means nothing.
        may_split_k = self.c_op == "PassThrough"
        return gemm_trials(self.requirements(gpu), self.tuning().tile, may_split_k=may_split_k)

    def _faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from self.violations(gpu)
        is_foreign_fp8 = self.a_dtype in FP8_TYPES and self.a_dtype not in gpu.instructions
        if is_foreign_fp8 and not gpu.converts_any_fp8:
            yield Violation("gpu", f"{gpu.name} can't read a_dtype = {self.a_dtype}")

    def _multiples(self) -> Iterator[Multiple]:
        a_inner = "K" if self.a_layout == "Row" else "M"
        b_inner = "N" if self.b_layout == "Row" else "K"
        c_inner = "N" if self.c_layout == "Row" else "M"
        # Where M or N is the outer dimension, a partial tile only runs past the end of the buffer.
        for size, tile in self.tile_sizes().items():
            if size in (a_inner, b_inner, "K") and size not in self.padded():
                yield whole_tiles(size, tile)
        yield whole_vectors(a_inner, self.a_vector, "a_vector")
        yield whole_vectors(b_inner, self.b_vector, "b_vector")
        yield whole_vectors(c_inner, self.c_vector, "c_vector")


@attrs.frozen
class MultiDKernelName(KernelName):
    """A kernel on CK's multi-D grid, which has a vector width for C and for each D."""

    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        return {**fields, "c_vector": fields.get("c_vectors", "").partition("x")[0]}
