"""The GEMMs whose epilogue takes D tensors beside A B: C = op(A B, D...)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar, TypeVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Habits, KernelName, Tensor
from ck_gen.families.shared.fields import (
    DTYPE,
    MATRIX_LAYOUT,
    POSITIVE,
    Several,
    parameter,
    same_as,
)
from ck_gen.families.shared.gemm import Gemm, like_output
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, Fields, tensor
from ck_gen.families.shared.xdl_v3 import XdlV3

M = TypeVar("M", bound="MultiD")


@attrs.frozen(kw_only=True, slots=False)
class MultiD(Gemm):
    c_vector_name: ClassVar[str] = "c_vectors[0]"
    arguments: ClassVar[str] = (
        "a, b, ds, c, M, N, K, stride_a, stride_b, stride_ds, stride_c, split_k, a_op, b_op, c_op"
    )

    d_layouts: tuple[str, ...] = parameter("DsLayout", Several(MATRIX_LAYOUT), ())
    d_dtypes: tuple[str, ...] = parameter("DsDataType", Several(DTYPE), ())
    c_vectors: tuple[int, ...] = parameter(
        "CDEShuffleBlockTransferScalarPerVectors", Several(POSITIVE)
    )
    """The width for C, and then that for each D."""

    @property
    def c_vector(self) -> int:  # type: ignore[override]
        return self.c_vectors[0] if self.c_vectors else 1

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(writes_fp8=False)

    @classmethod
    def from_derived(cls: type[M], fields: Fields) -> M:
        c_vectors = c_vectors_for(fields["c_vector"], fields.get("d_layouts", ()))
        return super().from_derived({"c_vectors": c_vectors} | fields)

    def rules(self) -> Rules:
        return super().rules().plus(first=[each_d_is_described], then=[d_vectors_follow_layouts])

    def d_tensors(self) -> list[Tensor]:
        tensors = []
        widths = itertools.chain(self.c_vectors[1:], itertools.repeat(self.c_vector))
        for dtype, layout, width in zip(self.d_dtypes, self.d_layouts, widths, strict=False):
            # Callers pass a value for each row in this form, with a stride of 0.
            is_row_wise = (layout, self.c_layout, width) == ("Col", "Row", 1)
            tensors.append(
                tensor(dtype, "BMN", "BM") if is_row_wise else like_output(dtype, layout)
            )
        return tensors

    def ds(self) -> list[tuple[str, str]]:
        return list(zip(self.d_dtypes, self.d_layouts, strict=False))


@attrs.frozen(kw_only=True, slots=False)
class XdlMultiD(MultiD, XdlV3):
    """The multi-D GEMM on XDL V3 kernels, and its forms for quantized inputs."""

    computed_by_ck: ClassVar[tuple[str, ...]] = (*COMPUTED_BY_CK, "n_xdl_per_shuffle")

    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))
    a_lds_dtype: str = parameter("LDSTypeA", DTYPE, same_as("a_compute_dtype"))
    b_lds_dtype: str = parameter("LDSTypeB", DTYPE, same_as("b_compute_dtype"))

    def lds_dtypes(self) -> tuple[str, str]:
        return self.a_lds_dtype, self.b_lds_dtype

    def shuffled_along_n(self, n_xdl_per_wave: int) -> int:
        return min(self.n_xdl_per_shuffle, n_xdl_per_wave)


@rule("d-tensors")
def each_d_is_described(kernel: MultiD, gpu: Gpu) -> Iterator[str]:
    count = len(kernel.d_dtypes)
    if len(kernel.d_layouts) < count:
        yield f"d_dtypes names {count} tensors, but d_layouts only {len(kernel.d_layouts)}"
    if len(kernel.c_vectors) <= count:
        yield f"c_vectors = {kernel.c_vectors} needs a width for C and one for each of {count} D"


@rule("d-tensors")
def d_vectors_follow_layouts(kernel: MultiD, gpu: Gpu) -> Iterator[str]:
    """CK repeats a value of a D of width 1, unless it narrows every vector, as the pinned does."""
    fitting = c_vectors_for(kernel.c_vector, kernel.d_layouts[: len(kernel.d_dtypes)])
    for index, (width, wanted) in enumerate(zip(kernel.c_vectors, fitting, strict=False)):
        if kernel.c_vector > 1 and (width == 1) != (wanted == 1):
            field, layout = f"c_vectors[{index}]", kernel.d_layouts[index - 1]
            yield (
                f"with {field} = {width}, CK reads the wrong elements of a D whose layout is "
                f"{layout}{could_be(field, [wanted])}"
            )


def c_vectors_for(width: int, d_layouts: Sequence[str]) -> tuple[int, ...]:
    """The vectors run along N, where a column-major D has one value for each row."""
    return width, *(width if layout == "Row" else 1 for layout in d_layouts)


@attrs.frozen
class MultiDKernelName(KernelName):
    """A kernel on a multi-D grid, which has a vector width for C and for each D."""

    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        return {**fields, "c_vector": fields.get("c_vectors", "").partition("x")[0]}
