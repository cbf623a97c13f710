"""What CK's forward convolutions have in common.

A is the input, B the weights, and C (CK's E) the output.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import CONV_LAYOUTS, CONV_SPECIALIZATIONS
from ck_gen.errors import CkGenError
from ck_gen.families.shared.abilities import Call, KernelName, Launch, Limits, Tuning
from ck_gen.families.shared.conv_layouts import OUTPUT_PIXELS, axes_of, letters_of
from ck_gen.families.shared.fields import (
    CONV_LAYOUT,
    DTYPE,
    ELEMENTWISE_OP,
    POSITIVE,
    Name,
    OneOrSeveral,
    Several,
    parameter,
    same_as,
)
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import SHUFFLE_CLUSTER, Fields, Tiled, tensor
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.limits.conv import ConvD, ConvKernel
from ck_gen.problems.conv.requirements import ConvRequirements
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv.trials import conv_trials
from ck_gen.problems.conv.window import best_specialization
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.requirements import Multiple, Violation, whole_tiles, whole_vectors
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Epilogue, Signature

_FOLDERS_BY_EPILOGUE = {
    "AddClamp": "bias_clamp",
    "BiasNormalizeInInferClamp": "bias_bnorm_clamp",
    "Bilinear": "bilinear",
    "Clamp": "clamp",
    "ConvInvscale": "convinvscale",
    "ConvScale": "convscale",
    "ConvScaleAdd": "convscale_add",
    "ConvScaleRelu": "convscale_relu",
    "DynamicUnaryOp": "dynamic_op",
    "Scale": "scale",
    "ScaleAdd": "scaleadd_ab",  # that of its inputs
    "ScaleAddScaleAddRelu": "scaleadd_scaleadd_relu",
    "UnaryCombinedOp<Scale, Scale, PassThrough>": "convscale",
    "UnaryCombinedOp<Scale, Scale, Relu>": "convscale_relu",
}


@attrs.frozen(kw_only=True, slots=False)
class Conv(Tiled):
    interface: ClassVar[str] = "DeviceGroupedConvFwdMultipleABD"
    op: ClassVar[str] = "conv_fwd"
    aligned_sizes: ClassVar = ("C", "K", "G", "G * C", "input pixels", "output pixels")
    takes_channels_first: ClassVar[bool] = True

    spatial_dims: int = parameter("NDimSpatial", POSITIVE)
    a_layout: str = parameter("ALayout", CONV_LAYOUT)
    b_layout: str = parameter("BLayout", CONV_LAYOUT)
    d_layouts: tuple[str, ...] = parameter("DsLayout", Several(CONV_LAYOUT), ())
    c_layout: str = parameter("ELayout", CONV_LAYOUT)
    a_dtype: str = parameter("ADataType", OneOrSeveral(DTYPE))
    b_dtype: str = parameter("BDataType", OneOrSeveral(DTYPE))
    d_dtypes: tuple[str, ...] = parameter("DsDataType", Several(DTYPE), ())
    c_dtype: str = parameter("EDataType", DTYPE)
    acc_dtype: str = parameter("AccDataType", DTYPE)
    c_op: str = parameter("CDEElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    specialization: str = parameter("ConvForwardSpecialization", Name(CONV_SPECIALIZATIONS))
    c_cluster: tuple[int, ...] = parameter(
        "CDEBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    c_vector: int = parameter("CDEBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("AComputeDataType", DTYPE, same_as("a_dtype"))
    b_compute_dtype: str = parameter("BComputeDataType", DTYPE, same_as("a_compute_dtype"))

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        axes = axes_of(given.get("a_layout", ""))
        usual = super().usual_fields(given) | {"spatial_dims": axes, "specialization": "Default"}
        is_depthwise = (
            given.get("specialization") == "Filter3x3" or given.get("merged_groups", 1) > 1
        )
        return usual | {"a_vector": 1, "b_vector": 1} if is_depthwise else usual

    @classmethod
    def variants_for(cls, shape: Shape) -> list[Fields]:
        assert isinstance(shape, ConvShape)
        return [{"specialization": best_specialization(shape)}]

    def is_channels_first(self) -> bool:
        return self.a_layout.startswith("NGC")

    def is_transposed_first(self) -> bool:
        """Whether CK copies the tensors to a workspace, with the channels last."""
        return self.is_channels_first()

    def is_depthwise(self) -> bool:
        return False

    def readable_weights(self) -> list[str]:
        """The layouts of weights that CK reads with this input. A `*` stands for the window."""
        if self.is_channels_first():
            return ["GKC*", "GK*C"]
        if self.takes_channels_first and self.specialization.startswith("Filter1x1"):
            return ["GK*C", "K*GC", "GKC*"]
        return ["GK*C", "K*GC"]

    def rules(self) -> Rules:
        return super().rules().plus(first=[_layouts_belong_together])

    def requirements(self, gpu: Gpu) -> ConvRequirements:
        tile, padded = self.tile_sizes(), self.padded()
        return ConvRequirements(
            op=self.op,
            fault=next(self.faults(gpu), None),
            multiples=tuple(self._multiples()),
            pipeline=self.pipeline,
            k_per_block=self.k_per_block,
            prefetched_steps=self.prefetched_steps(gpu),
            takes_steps_in_pairs=self.takes_steps_in_pairs(),
            spatial_dims=self.spatial_dims,
            specialization=self.specialization,
            is_depthwise=self.is_depthwise(),
            limits=self.kernel_limits(),
            layouts=(self.a_layout, self.b_layout, self.c_layout),
            whole_tiles={size: tile[size] for size in "MN" if size not in padded},
        )

    def limits(self) -> Limits:
        ds = [
            ConvD(data_type(dtype).addressed_bytes, is_bias=layout == "G_K")
            for dtype, layout in self.ds()
        ]
        parameters = str(self.spatial_dims), str(len(self.d_dtypes)), *self.operations()
        return Limits(self.kernel_limits(), ds, "GuardedConv", parameters)

    def kernel_limits(self) -> ConvKernel:
        return ConvKernel(
            a_bytes=_widest(self.a_dtype),
            b_bytes=_widest(self.b_dtype),
            c_bytes=data_type(self.c_dtype).addressed_bytes,
            m_per_block=self.m_per_block,
            n_per_block=self.n_per_block,
            k_per_block=self.k_per_block,
            is_channels_first=self.is_channels_first(),
            are_weights_channels_first=self.b_layout.startswith("GKC"),
            is_transposed_first=self.is_transposed_first(),
            reads_weight_strides=not self.b_layout.startswith("GK"),
            splits_batch=not self.is_transposed_first(),
        )

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        """Why CK would run no problem on this GPU."""
        yield from self.violations(gpu)
        if self.is_channels_first() and not self.takes_channels_first:
            yield Violation("layout", f"{self.template} takes no a_layout = {self.a_layout}")
        if self.is_transposed_first() and self.c_layout in self.d_layouts:
            yield Violation("layout", f"CK transposes no D, so none can be {self.c_layout}")
        for layout in (self.a_layout, self.b_layout, self.c_layout):
            if layout in CONV_LAYOUTS.names and axes_of(layout) != self.spatial_dims:
                yield Violation("layout", f"{layout} is not in {self.spatial_dims}D")
        if self.b_vector_dim != 2:
            yield Violation("vector", "a convolution needs b_vector_dim = 2")
        if self.a_vector_dim != 2 and self.a_vector_runs_along() == "C":
            yield Violation("vector", "this convolution needs a_vector_dim = 2")

    def a_vector_runs_along(self) -> str:
        return "C"

    def _multiples(self) -> Iterator[Multiple]:
        yield whole_vectors(self.a_vector_runs_along(), self.a_vector, "a_vector")
        yield whole_vectors("C", self.b_vector, "b_vector")
        if self.d_dtypes or not self.has_transposed_output():
            yield whole_vectors("K", self.c_vector, "c_vector")
        if self.has_transposed_output():
            yield whole_vectors("output pixels", self.c_vector, "c_vector")
        if self.is_transposed_first():  # with the output's vectors
            for size in ("G * C", "input pixels", "output pixels"):
                yield whole_vectors(size, self.c_vector, "c_vector")
        if "K" not in self.padded():
            yield whole_tiles("K", self.k_per_block)._replace(size="C * filter")

    def tuning(self) -> Tuning:
        tuning = super().tuning()._replace(specialization=self.specialization)
        return tuning.with_tile(
            is_3d=self.spatial_dims == 3, is_transposed_first=self.is_transposed_first()
        )

    def type_string(self, gpu: Gpu) -> TypeString:
        values = [
            *(self.block_size, *self.tile_sizes().values(), self.specialization),
            *(self.m_per_xdl, self.n_per_xdl, self.m_xdl_per_wave, self.n_xdl_per_wave),
            *(self.a_vector, self.b_vector, self.c_vector),
            *(self.m_xdl_per_shuffle, self.n_xdl_per_shuffle),
        ]
        return TypeString.of(self.template, values)

    def ds(self) -> list[tuple[str, str]]:
        return list(zip(self.d_dtypes, self.d_layouts, strict=False))

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        fused = asked.a.elementwise if asked.epilogue == Epilogue() else asked.epilogue.name
        if ending := _FOLDERS_BY_EPILOGUE.get(fused):
            is_3d, is_open = "D" in asked.a.layout, not asked.a.layout
            return [
                f"grouped_conv{n}d_fwd_{ending}" for n in (2, 3) if is_open or is_3d == (n == 3)
            ]
        return []

    def launch(self) -> Launch:
        if isinstance(self.a_dtype, tuple) or isinstance(self.b_dtype, tuple):
            raise CkGenError("the launcher takes no instance with several A or B")
        # CK transposes an input with the output's vectors.
        a_vector = self.c_vector if self.is_transposed_first() else self.a_vector
        vectors = a_vector, self.b_vector, self.c_vector
        return Launch(
            "a, b, ds, c, a_lengths, a_strides, b_lengths, b_strides, ds_lengths, ds_strides, "
            "c_lengths, c_strides, strides, dilations, pads, pads, a_op, b_op, c_op",
            self.operations(),
            parameters=(self.spatial_dims, len(self.ds())),
            needs=(self.kernel_limits(), vectors, self.has_known_types()),
        )

    def call(self) -> Call:
        tensors = [
            tensor(self.a_dtype, "GNDHWC", letters_of(self.a_layout), self.a_compute_dtype),
            tensor(self.b_dtype, "GKZYXC", letters_of(self.b_layout), self.b_compute_dtype),
        ]
        for dtype, layout in (*self.ds(), (self.c_dtype, self.c_layout)):
            tensors.append(tensor(dtype, "GNdhwK", letters_of(layout).translate(OUTPUT_PIXELS)))
        width = 1 if self.specialization.startswith("Filter1x1") else 3
        channels = {"G": 1, "N": 4, "C": 12 * self.k_per_block // width, "K": self.n_per_block}
        if self.is_depthwise():
            channels |= {"G": 32, "C": 1}
        window = {"filter": width, "stride": 1, "pad": width // 2, "dilation": 1}
        call = self.make_call(
            tensors,
            {**channels, "image": (8,) * self.spatial_dims, **window},
        )
        if self.c_dtype == "bf16" and not self.d_dtypes and self.c_op != "PassThrough":
            call = call._replace(c_op_input=call.acc_dtype)  # CK applies it before the shuffle
        return call._replace(strides=("gap",))

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        return conv_trials(self.requirements(gpu), self.tuning().tile)

    def in_kernel_name(self) -> dict[str, str]:
        fields = super().in_kernel_name()
        if self.specialization == "OddC":  # it makes the same kernel
            fields["specialization"] = "Default"
        return fields


@rule("layout")
def _layouts_belong_together(kernel: Conv, gpu: Gpu) -> Iterator[str]:
    a, b, c = kernel.a_layout, kernel.b_layout, kernel.c_layout
    for role, layout, letters in (("an input", a, {"N", "C"}), ("an output", c, {"N", "K"})):
        if layout in CONV_LAYOUTS.names and not letters <= set(layout):
            yield f"{layout} is not the layout of {role}"
    if a == "NGCW":
        yield "CK takes no channels-first images in 1D; write them as NCHW, with a height of 1"
    if c in CONV_LAYOUTS.names and kernel.is_channels_first() != c.startswith("NGK"):
        yield f"a_layout = {a} and c_layout = {c} disagree on whether channels come first"
    window = "ZYX"[-axes_of(b) :]
    readable = [layout.replace("*", window) for layout in kernel.readable_weights()]
    if b in CONV_LAYOUTS.names and b not in readable:
        way_out = could_be("b_layout", readable)
        yield f"with a_layout = {a}, this template reads no b_layout = {b}{way_out}"


def _widest(dtypes: str | tuple[str, ...]) -> int:
    """A convolution may take several inputs, or several weights."""
    return max(
        data_type(name).addressed_bytes
        for name in ([dtypes] if isinstance(dtypes, str) else dtypes)
    )


@attrs.frozen
class ConvKernelName(KernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        """The transforms from the input to a matrix show its axes and the specialization."""
        descriptor = next((text for text in other_arguments if "TensorDescriptor<" in text), "")
        lengths = re.search(r"Embed<ck::Tuple<(.*?)>", descriptor)
        if not lengths:
            return fields
        if "ck::Pad<" in descriptor:
            specialization = "Default"
        elif descriptor.count("ck::Embed<") > 1:
            specialization = "Filter1x1Pad0"
        else:
            specialization = "Filter1x1Stride1Pad0"
        spatial_dims = len(lengths[1].split(",")) - 2  # beside the images and the channels
        return {**fields, "spatial_dims": str(spatial_dims), "specialization": specialization}
