"""`DeviceGroupedConvBwdDataMultipleD_Xdl_CShuffle_v1`: the gradient of a convolution's input."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import BWD_DATA_SPECIALIZATIONS, brief
from ck_gen.families.shared.abilities import Call, Habits, KernelName, Launch, Limits, Tuning
from ck_gen.families.shared.classic import Classic, with_sides_swapped
from ck_gen.families.shared.conv_gradient import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    GROUPS_FIRST,
    ConvGradient,
    Transposition,
    dimensions_of,
)
from ck_gen.families.shared.conv_layouts import OUTPUT_PIXELS, in_dimensions, letters_of
from ck_gen.families.shared.fields import (
    CONV_LAYOUT,
    DTYPE,
    ELEMENTWISE_OP,
    FLAG,
    INDEX,
    POSITIVE,
    Name,
    Several,
    implied,
    parameter,
    same_as,
)
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import DEVICE_HEADERS, SHUFFLE_CLUSTER, tensor
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.limits.conv_bwd_data import BwdDataD, BwdDataKernel
from ck_gen.model import Value
from ck_gen.problems.conv_bwd_data.requirements import BwdDataRequirements
from ck_gen.problems.conv_bwd_data.trials import bwd_data_trials
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.requirements import Multiple, Violation, whole_vectors
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Epilogue, Signature
from ck_gen.spelling import printed_arguments

_FOLDERS_BY_EPILOGUE = {"Bilinear": "_bilinear", "Scale": "_scale"}
_D_LAYOUTS = ("NDHWGC", "GNDHWC")


@attrs.frozen(kw_only=True)
class ConvBwdData(ConvGradient, Classic):
    """A is the gradient of the output, B the weights, and C (CK's E) the gradient of the input."""

    family: ClassVar[str] = "conv_bwd_data"
    template: ClassVar[str] = "DeviceGroupedConvBwdDataMultipleD_Xdl_CShuffle_v1"
    interface: ClassVar[str] = "DeviceGroupedConvBwdDataMultipleD"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_conv_bwd_data_multiple_d_xdl_cshuffle_v1.hpp"
    )
    op: ClassVar[str] = "conv_bwd_data"
    layouts: ClassVar = (CHANNELS_LAST, GROUPS_FIRST, *CHANNELS_FIRST)
    later_added: ClassVar[Mapping[str, Value]] = {
        "MaxTransposeTransferInScalarPerVector": 1,
        "MaxTransposeTransferOutScalarPerVector": 1,
    }

    a_layout: str = parameter("ALayout", CONV_LAYOUT)
    b_layout: str = parameter("BLayout", CONV_LAYOUT)
    d_layouts: tuple[str, ...] = parameter("DsLayout", Several(CONV_LAYOUT), ())
    c_layout: str = parameter("ELayout", CONV_LAYOUT)
    a_dtype: str = parameter("ADataType", DTYPE)
    b_dtype: str = parameter("BDataType", DTYPE)
    d_dtypes: tuple[str, ...] = parameter("DsDataType", Several(DTYPE), ())
    c_dtype: str = parameter("EDataType", DTYPE)
    acc_dtype: str = parameter("AccDataType", DTYPE)
    a_op: str = parameter("AElementwiseOp", ELEMENTWISE_OP, "PassThrough")
    b_op: str = parameter("BElementwiseOp", ELEMENTWISE_OP, "PassThrough")
    c_op: str = parameter("CDEElementwiseOp", ELEMENTWISE_OP, "PassThrough")
    specialization: str = parameter(
        "ConvBackwardDataSpecialization", Name(BWD_DATA_SPECIALIZATIONS)
    )
    pads_m: bool = parameter("DoPadGemmM", FLAG, default=True)
    pads_n: bool = parameter("DoPadGemmN", FLAG, default=True)
    a_lds_extra: int = parameter("ABlockLdsExtraM", INDEX)
    b_lds_extra: int = parameter("BBlockLdsExtraN", INDEX)
    c_cluster: tuple[int, ...] = parameter(
        "CDEBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    c_vector: int = parameter("CDEBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("AComputeType", DTYPE, same_as("a_dtype"))
    b_compute_dtype: str = parameter("BComputeType", DTYPE, same_as("a_compute_dtype"))
    transpose_in_vector: int = parameter("MaxTransposeTransferInScalarPerVector", POSITIVE, 1)
    transpose_out_vector: int = parameter("MaxTransposeTransferOutScalarPerVector", POSITIVE, 1)
    pipeline: str = implied("v1")

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(loaded_across_k="b")

    def has_transposed_output(self) -> bool:
        """A 1x1 filter with vectors along the pixels takes channels-first tensors as they lie."""
        return self.is_channels_first() and self.is_pointwise and self.a_vector_dim == 1

    def is_transposed_first(self) -> bool:
        return self.is_channels_first() and not self.has_transposed_output()

    def transpositions(self) -> list[Transposition]:
        return self._pixel_vectors() if self.is_transposed_first() else []

    def _pixel_vectors(self) -> list[Transposition]:
        pixels, _ = self.transposed_by_a_thread()
        return [
            Transposition(field, min(getattr(self, field), max(pixels, 1)), pixels, (size,))
            for field, size in (
                ("transpose_in_vector", "output pixels"),
                ("transpose_out_vector", "input pixels"),
            )
        ]

    def ds(self) -> list[tuple[str, str]]:
        return list(zip(self.d_dtypes, self.d_layouts, strict=False))

    def padded(self) -> str:
        return "M" * self.pads_m + "N" * self.pads_n + "K"

    def rules(self) -> Rules:
        return super().rules().plus(first=[_inputs_have_one_type, _reads_ds])

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if self.b_vector_dim != 1:
            yield Violation("vector", "a data gradient needs b_vector_dim = 1")
        if self.a_vector_dim != 2 and not self.has_transposed_output():
            yield Violation("vector", "this data gradient needs a_vector_dim = 2")

    def requirements(self, gpu: Gpu) -> BwdDataRequirements:
        adds_atomically = self.c_dtype in gpu.split_k_types and not gpu.has_wmma
        return BwdDataRequirements(
            op=self.op,
            fault=next(self.faults(gpu), None),
            multiples=tuple(self._multiples()),
            pipeline=self.pipeline,
            k_per_block=self.k_per_block,
            spatial_dims=self.spatial_dims,
            specialization=self.specialization,
            layouts=self.named_layouts(),
            why_no_atomics="" if adds_atomically else f"CK can't split it on {gpu.name}",
            limits=self.kernel_limits(),
        )

    def _multiples(self) -> Iterator[Multiple]:
        is_along_pixels = self.has_transposed_output()
        yield whole_vectors("output pixels" if is_along_pixels else "K", self.a_vector, "a_vector")
        yield whole_vectors("C", self.b_vector, "b_vector")
        yield whole_vectors("input pixels" if is_along_pixels else "C", self.c_vector, "c_vector")
        if self.is_transposed_first():
            yield whole_vectors("G * K", self.c_vector, "c_vector")
        yield from self.transposed_multiples()

    def kernel_limits(self) -> BwdDataKernel:
        c_bytes = data_type(self.c_dtype).addressed_bytes
        adds_whole_words = c_bytes % 4 == 0 or (c_bytes == 2 and self.c_vector % 2 == 0)
        # With a 1x1 filter, CK forgets to pad a D that has only channels.
        pads_ds = not (self.is_pointwise and "G_C" in self.d_layouts)
        return BwdDataKernel(
            input_bytes=c_bytes,
            weight_bytes=data_type(self.b_dtype).addressed_bytes,
            output_bytes=data_type(self.a_dtype).addressed_bytes,
            m_per_block=self.m_per_block,
            n_per_block=self.n_per_block,
            k_per_block=self.k_per_block,
            takes_split_k=adds_whole_words and self.c_op == "PassThrough",
            is_pointwise=self.is_pointwise,
            is_channels_first=self.is_channels_first(),
            are_weights_channels_first=self.b_layout.startswith("GKC"),
            is_transposed_first=self.is_transposed_first(),
            reads_output_strides=not self.a_layout.startswith("G"),
            has_nonlinear_epilogue=not Epilogue.named(self.c_op).is_linear,
            has_ds=bool(self.d_dtypes),
            pads_m=self.pads_m and pads_ds,
            pads_n=self.pads_n and pads_ds,
            takes_steps_in_pairs=self.takes_steps_in_pairs(),
        )

    def limits(self) -> Limits:
        ds = [BwdDataD(data_type(dtype).addressed_bytes) for dtype in self.d_dtypes]
        parameters = str(self.spatial_dims), str(len(ds)), *self.operations()
        return Limits(self.kernel_limits(), ds, "GuardedBwdData", parameters)

    def tuning(self) -> Tuning:
        return super().tuning()._replace(may_split_k=self.kernel_limits().takes_split_k)

    def launch(self) -> Launch:
        return Launch(
            "a, b, ds, c, a_lengths, a_strides, b_lengths, b_strides, ds_lengths, ds_strides, "
            "c_lengths, c_strides, strides, dilations, pads, pads, a_op, b_op, c_op, split_k",
            self.operations(),
            parameters=(self.spatial_dims, len(self.ds())),
            needs=(self.kernel_limits(), self.aligned_vectors(), self.has_known_types()),
        )

    def call(self) -> Call:
        of_output = letters_of(self.a_layout).translate(OUTPUT_PIXELS)
        tensors = [
            tensor(self.a_dtype, "GNdhwK", of_output, self.a_compute_dtype),
            tensor(self.b_dtype, "GCZYXK", letters_of(self.b_layout), self.b_compute_dtype),
        ]
        for dtype, layout in (*self.ds(), (self.c_dtype, self.c_layout)):
            tensors.append(tensor(dtype, "GNDHWC", letters_of(layout)))
        sizes = self.usual_sizes(c=self.n_per_block, k=2 * self.k_per_block)
        return self.make_call(tensors, sizes)._replace(strides=("gap",))

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        return bwd_data_trials(self.requirements(gpu), self.tuning().tile)

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        ending = _FOLDERS_BY_EPILOGUE.get(asked.epilogue.name, "")
        return [f"grouped_conv{n}d_bwd_data{ending}" for n in dimensions_of(asked, (2, 3))]

    def type_string(self, gpu: Gpu) -> TypeString:
        values = [
            *(self.block_size, *self.tile_sizes().values(), self.ak1, self.bk1),
            *(self.specialization, self.m_per_xdl, self.n_per_xdl),
            *(self.m_xdl_per_wave, self.n_xdl_per_wave, self.a_vector, self.b_vector),
            *(self.m_xdl_per_shuffle, self.n_xdl_per_shuffle),
        ]
        printed = TypeString.of(self.template, values)._replace(has_labels_inside=True)
        if not self.is_channels_first():
            return printed
        inward, outward = self._pixel_vectors()
        return printed.plus(
            TransposeTransferInScalarPerVectorAligned=inward.width,
            TransposeTransferOutScalarPerVectorAligned=outward.width,
        )

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_grouped_conv_bwd_data_multiple_d_xdl_cshuffle"
        return [_DataKernelName(function, cls.header)]


@rule("instruction")
def _inputs_have_one_type(kernel: ConvBwdData, gpu: Gpu) -> Iterator[str]:
    if kernel.a_dtype != kernel.b_dtype:
        yield f"CK reads the weights as a_dtype{could_be('b_dtype', [kernel.a_dtype])}"


@rule("d-tensors")
def _reads_ds(kernel: ConvBwdData, gpu: Gpu) -> Iterator[str]:
    readable = [in_dimensions(layout, kernel.spatial_dims) for layout in _D_LAYOUTS]
    readable += ["G_C"] if kernel.spatial_dims == 2 else []
    if kernel.d_layouts and kernel.has_transposed_output():
        yield "CK reads no D beside channels-first images that it takes as they lie"
    elif others := [layout for layout in kernel.d_layouts if layout not in readable]:
        yield f"CK reads no D in the layout {others[0]}{could_be('d_layouts', readable)}"


@attrs.frozen
class _DataKernelName(KernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        """One argument is a member of the instance's own class, and so repeats its layouts."""
        if fields.get("a_vector_dim") == "1":  # the kernel has the weights as its A
            fields = with_sides_swapped(fields)
        fields.pop("n_xdl_per_wave", None)  # CK works it out anew
        owner = next((text for text in other_arguments if text.endswith("::GemmArgs")), "")
        arguments = printed_arguments(owner.removesuffix("::GemmArgs"))
        if specialization := re.search(r"DataSpecialization\)(\d)", owner):
            names = dict(enumerate(BWD_DATA_SPECIALIZATIONS.names))
            fields["specialization"] = names.get(int(specialization[1]), "")
        leading = "spatial_dims", "a_layout", "b_layout"
        return fields | dict(zip(leading, map(brief, arguments), strict=False))
