"""What CK's tiled GEMMs have in common."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Call, Habits, Launch, Limits, Tensor, Tuning
from ck_gen.families.shared.family import MissingAbilityError
from ck_gen.families.shared.fields import DTYPE, ELEMENTWISE_OP, MATRIX_LAYOUT, parameter
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import SHUFFLE_CLUSTER, BlockTransfer, Fields, Tiled, tensor
from ck_gen.limits.gemm import GemmKernel, Matrix
from ck_gen.limits.gemm_pieces import GemmSteps
from ck_gen.problems.dtypes import FP8_TYPES, data_type
from ck_gen.problems.gemm.requirements import GemmRequirements
from ck_gen.problems.gemm.trials import gemm_trials, takes_gaps_in_b
from ck_gen.problems.requirements import Multiple, Violation, whole_tiles, whole_vectors
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Epilogue, Operand, Permuted, Signature

_LEAST_K_PER_BLOCK = 16


@attrs.frozen(kw_only=True, slots=False)
class Gemm(Tiled):
    op: ClassVar[str] = "gemm"
    arguments: ClassVar[str] = ""
    """Those of `MakeArgumentPointer`, in the names of templates/problems/gemm/call.hpp.j2."""
    takes_batch: ClassVar[bool] = False
    takes_split_k: ClassVar[bool] = True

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

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(takes_batch=cls.takes_batch)

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        return super().usual_fields(given) | {"c_layout": "Row"}

    @classmethod
    def variants_for(cls, shape: Shape) -> list[Fields]:
        """Padding costs time, and many sizes need none."""
        unpadded = [{"padding": "Default"}] if shape.extents["K"] % _LEAST_K_PER_BLOCK == 0 else []
        return [*super().variants_for(shape), *unpadded]

    def rules(self) -> Rules:
        return (
            super()
            .rules()
            .plus(first=[_rearranged_b_is_column_major], then=[_vectors_follow_layouts])
        )

    def requirements(self, gpu: Gpu) -> GemmRequirements:
        return GemmRequirements(
            op=self.op,
            fault=next(self._faults(gpu), None),
            multiples=tuple(self._multiples()),
            of_strides=(
                whole_vectors("lda", self.a_vector, "a_vector"),
                whole_vectors("ldb", self.b_vector, "b_vector"),
                whole_vectors("ldc", self.c_vector, "c_vector"),
            ),
            pipeline=self.pipeline,
            k_per_block=self.k_per_block,
            prefetched_steps=self.prefetched_steps(gpu),
            takes_steps_in_pairs=self.takes_steps_in_pairs(),
            limits=self.kernel_limits(),
            steps=self.steps(),
            takes_batch=self.takes_batch,
            pads_k="K" in self.padded(),
            split_k_step=math.lcm(self.ak1, self.bk1),
            why_no_atomics=self.why_no_atomics(gpu),
        )

    def why_no_atomics(self, gpu: Gpu) -> str:
        if self.c_dtype not in gpu.split_k_types:
            return f"{gpu.name} can't add to {self.c_dtype} atomically"
        return ""

    def limits(self) -> Limits:
        return Limits(self.kernel_limits(), [matrix(*d) for d in self.ds()], "GuardedGemm")

    def kernel_limits(self) -> GemmKernel:
        return GemmKernel(
            a=matrix(self.a_dtype, self.a_layout),
            b=matrix(self.b_dtype, self.b_layout),
            c=matrix(self.c_dtype, self.c_layout),
            m_per_block=self.m_per_block,
            n_per_block=self.n_per_block,
            k_multiple=self.k_per_block if "K" in self.in_whole_tiles() else 1,
            c_vector=self.c_vector,
            takes_split_k=self.takes_split_k,
            has_nonlinear_epilogue=Epilogue.named(self.c_op).is_linear is False,
            is_b_rearranged=self.blocks_of_b() is not None,
            is_b_in_pairs=self.b_dtype == "i4",
        )

    def steps(self) -> GemmSteps:
        """Where the launcher may cut a problem. Each block of a permuted B has all its columns."""
        if not self.has_known_types():
            return GemmSteps(0, 0, 0, 0)
        n = 0 if isinstance(self.blocks_of_b(), Permuted) else self.n_per_block
        return GemmSteps(1, self.m_per_block, n, 0 if self.blocks_of_b() else self.k_per_block)

    def launch(self) -> Launch:
        if not self.arguments:
            raise MissingAbilityError(self.family, "arguments", "the launcher, repro or verify")
        vectors = self.a_vector, self.b_vector, self.c_vector
        needs = self.kernel_limits(), self.steps(), vectors
        return Launch(self.arguments, self.operations(), (len(self.ds()),), needs, self.takes_batch)

    def signature_of_parts(self) -> Signature | None:
        own = self.signature()
        has_plain_inputs = all(each == Operand(each.dtype, each.layout) for each in (own.a, own.b))
        if not (has_plain_inputs and self.acc_dtype == "f32" and self.has_known_types()):
            return None
        return Signature(self.op, own.a, own.b, Operand(data_type("f32"), "Row"))

    def operands_in_vectors(self, gpu: Gpu) -> Sequence[BlockTransfer]:
        """Those that lie as their layout says, and that threads read along `vector_dim`."""
        return self.operands_in_lds()

    def in_whole_tiles(self) -> set[str]:
        """The dimensions that may not end in a partial tile."""
        # Where M or N is the outer dimension, a partial tile only runs past the end of the buffer.
        a_inner, b_inner, _ = self.inner_dimensions()
        return {a_inner, b_inner, "K"} - set(self.padded())

    def parts_of_k_add_up(self) -> bool:
        return self.takes_split_k and bool(Epilogue.named(self.c_op).is_linear)

    def tuning(self) -> Tuning:
        return super().tuning()._replace(may_split_k=self.parts_of_k_add_up())

    def d_tensors(self) -> list[Tensor]:
        return []

    def call(self) -> Call:
        a_order = "BMK" if self.a_layout == "Row" else "BKM"
        b_order = "BKN" if self.b_layout == "Row" else "BNK"
        tensors = [
            tensor(self.a_dtype, "BMK", a_order, self.a_compute_dtype),
            tensor(self.b_dtype, "BNK", b_order, self.b_compute_dtype),
            *self.d_tensors(),
            like_output(self.c_dtype, self.c_layout),
        ]
        sizes = {"M": 2 * self.m_per_block, "N": 2 * self.n_per_block, "K": 16 * self.k_per_block}
        if self.takes_batch:
            sizes["B"] = 2
        if self.takes_split_k:
            sizes["split_k"] = 1
        has_gaps_in_b = takes_gaps_in_b(self.kernel_limits())
        strides = ("lda", "ldb", "ldc") if has_gaps_in_b else ("lda", "ldc")
        return self.make_call(tensors, sizes)._replace(strides=strides)

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        needs, tile = self.requirements(gpu), self.tuning().tile
        return gemm_trials(needs, tile, may_split_k=self.parts_of_k_add_up())

    def _faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from self.violations(gpu)
        is_foreign_fp8 = self.a_dtype in FP8_TYPES and self.a_dtype not in gpu.instructions
        if is_foreign_fp8 and not gpu.converts_any_fp8:
            yield Violation("gpu", f"{gpu.name} can't read a_dtype = {self.a_dtype}")

    def inner_dimensions(self) -> tuple[str, str, str]:
        return (
            "K" if self.a_layout == "Row" else "M",
            "N" if self.b_layout == "Row" else "K",
            "N" if self.c_layout == "Row" else "M",
        )

    def _multiples(self) -> Iterator[Multiple]:
        for size, tile in self.tile_sizes().items():
            if size in self.in_whole_tiles():
                yield whole_tiles(size, tile)
        a_inner, b_inner, c_inner = self.inner_dimensions()
        yield whole_vectors(a_inner, self.a_vector, "a_vector")
        yield whole_vectors(b_inner, self.b_vector, "b_vector")
        yield whole_vectors(c_inner, self.c_vector, "c_vector")


@rule("permute")
def _rearranged_b_is_column_major(kernel: Gemm, gpu: Gpu) -> Iterator[str]:
    if kernel.blocks_of_b() and kernel.b_layout != "Col":
        way_out = could_be("b_layout", ["Col"])
        yield f"a permuted or preshuffled B is contiguous along K, as in layout rcr{way_out}"


@rule("layout")
def _vectors_follow_layouts(kernel: Gemm, gpu: Gpu) -> Iterator[str]:
    """CK moves a vector as adjacent elements, whichever dimension it was meant to run along."""
    a_inner, b_inner, c_inner = kernel.inner_dimensions()
    for operand in kernel.operands_in_vectors(gpu):
        inner = a_inner if operand.name == "a" else b_inner
        field, fitting = f"{operand.name}_vector_dim", 2 if inner == "K" else 1
        if operand.vector > 1 and operand.vector_dim != fitting:
            yield (
                f"{field} = {operand.vector_dim} reads vectors of {operand.vector} across "
                f"{operand.name.upper()}, which is contiguous along {inner}"
                f"{could_be(field, [fitting])}"
            )
    if kernel.c_vector > 1 and c_inner != "N":
        field = kernel.c_vector_name
        yield (
            f"{field} = {kernel.c_vector} writes vectors along N, but C is contiguous along "
            f"{c_inner}{could_be(field, [1])}"
        )


def matrix(dtype: str, layout: str) -> Matrix:
    per_byte = 2 if dtype == "f4" else 1
    return Matrix(data_type(dtype).addressed_bytes, layout == "Row", per_byte)


def like_output(dtype: str, layout: str) -> Tensor:
    return tensor(dtype, "BMN", "BMN" if layout == "Row" else "BNM")
