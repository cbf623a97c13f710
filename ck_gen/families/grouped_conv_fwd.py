"""`DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3`: a forward convolution as a GEMM."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import CONV_LAYOUTS, CONV_SPECIALIZATIONS
from ck_gen.errors import CkGenError
from ck_gen.families.shared.abilities import Call, KernelName, Tuning
from ck_gen.families.shared.fields import (
    CONV_LAYOUT,
    DTYPE,
    ELEMENTWISE_OP,
    FLAG,
    POSITIVE,
    Name,
    OneOrSeveral,
    Several,
    parameter,
    same_as,
)
from ck_gen.families.shared.geometry import prefetched_steps
from ck_gen.families.shared.requirements import (
    ConvRequirements,
    Multiple,
    Requirements,
    whole_tiles,
    whole_vectors,
)
from ck_gen.families.shared.rules import Rules, Violation, could_be, rule
from ck_gen.families.shared.shapes import ConvShape, Shape
from ck_gen.families.shared.trials import conv_trials
from ck_gen.families.shared.xdl import (
    COMPUTED_BY_CK,
    DEVICE_HEADERS,
    SHUFFLE_CLUSTER,
    XdlV3,
    tensor,
)
from ck_gen.families.shared.xdl_rules import (
    XDL_V3_RULES,
    steps_divide_tile,
    threads_cover_output,
    tiles_fit_lds,
)
from ck_gen.model import Value

_OUTPUT_PIXELS = str.maketrans("DHW", "dhw")


@attrs.frozen(kw_only=True)
class GroupedConvFwd(XdlV3):
    """A forward convolution. A is the input, B the weights, and C (CK's E) the output."""

    family: ClassVar[str] = "grouped_conv_fwd"
    template: ClassVar[str] = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3"
    interface: ClassVar[str] = "DeviceGroupedConvFwdMultipleABD"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp"
    )
    problem: ClassVar[type[Shape]] = ConvShape
    later_added: ClassVar[Mapping[str, Value]] = {"DirectLoad": False}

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
    direct_load: bool = parameter("DirectLoad", FLAG, default=False)

    def is_channels_first(self) -> bool:
        return self.a_layout.startswith("NGC")

    def lds_dtypes(self) -> tuple[str, str]:
        return self.a_compute_dtype, self.b_compute_dtype

    def rules(self) -> Rules:
        first = (*XDL_V3_RULES.first, _layouts_agree)
        if not self.direct_load:
            return Rules(first, XDL_V3_RULES.then)
        # Direct loads bypass the registers, so the rules on a thread's loads don't apply.
        then = (steps_divide_tile, threads_cover_output, tiles_fit_lds)
        return Rules((*first, _pipeline_loads_directly), then)

    def requirements(self, gpu: Gpu) -> Requirements:
        is_direct_v4 = self.direct_load and self.pipeline == "v4"
        tile = self.tile_sizes()
        return ConvRequirements(
            fault=next(self._faults(gpu), None),
            multiples=tuple(self._multiples()),
            pipeline=self.pipeline,
            k_per_block=self.k_per_block,
            prefetched_steps=2 if is_direct_v4 else prefetched_steps(self, gpu),
            limited_bytes=self.whole_element_bytes(),
            spatial_dims=self.spatial_dims,
            specialization=self.specialization,
            transposes_batch=self.is_channels_first(),
            padded_to={size: tile[size] for size in self.padded()},
        )

    def _faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from self.violations(gpu)
        if isinstance(self.a_dtype, tuple) or isinstance(self.b_dtype, tuple):
            yield Violation("kind", "CK runs no convolution of several inputs on this kernel")
        if (self.a_vector_dim, self.b_vector_dim) != (2, 2):
            yield Violation("vector", "a convolution needs a_vector_dim = b_vector_dim = 2")
        if self.direct_load and not gpu.has_direct_load:
            yield Violation("gpu", f"{gpu.name} has no direct_load")

    def _multiples(self) -> Iterator[Multiple]:
        yield whole_vectors("C", self.a_vector, "a_vector")
        yield whole_vectors("C", self.b_vector, "b_vector")
        yield whole_vectors("K", self.c_vector, "c_vector")
        if self.is_channels_first():  # CK transposes such tensors, with the output's vectors
            for size in ("G * C", "input pixels", "output pixels"):
                yield whole_vectors(size, self.c_vector, "c_vector")
        if "K" not in self.padded():
            yield whole_tiles("K", self.k_per_block)._replace(size="C * filter")

    def tuning(self) -> Tuning:
        return super().tuning()._replace(specialization=self.specialization)

    def call(self) -> Call:
        tensors = [
            tensor(self.a_dtype, "GNDHWC", _letters(self.a_layout)),
            tensor(self.b_dtype, "GKZYXC", _letters(self.b_layout)),
        ]
        outputs = zip(
            (*self.d_dtypes, self.c_dtype), (*self.d_layouts, self.c_layout), strict=False
        )
        for dtype, layout in outputs:
            tensors.append(tensor(dtype, "GNdhwK", _letters(layout).translate(_OUTPUT_PIXELS)))
        width = 1 if self.specialization.startswith("Filter1x1") else 3
        channels = {"G": 1, "N": 4, "C": 12 * self.k_per_block // width, "K": self.n_per_block}
        window = {"filter": width, "stride": 1, "pad": width // 2, "dilation": 1}
        call = self.make_call(
            "a, b, ds, c, a_lengths, a_strides, b_lengths, b_strides, ds_lengths, ds_strides, "
            "c_lengths, c_strides, strides, dilations, pads, pads, a_op, b_op, c_op",
            tensors,
            {**channels, "image": 8, **window},
        )
        if self.c_dtype == "bf16" and not self.d_dtypes and self.c_op != "PassThrough":
            call = call._replace(c_op_input=call.acc_dtype)  # CK applies it before the shuffle
        return call._replace(spatial_dims=self.spatial_dims)

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        return conv_trials(self.requirements(gpu), self.tuning().tile, self.spatial_dims)

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        # The kernel sees matrices, whatever the tensors' layouts are.
        ignored = (*COMPUTED_BY_CK, "a_layout", "b_layout", "c_layout")
        return [_ConvKernelName("kernel_grouped_conv_fwd_xdl_cshuffle_v3", cls.header, ignored)]

    def in_kernel_name(self) -> dict[str, str]:
        fields = super().in_kernel_name()
        if self.specialization == "OddC":  # it makes the same kernel
            fields["specialization"] = "Default"
        return fields


def _letters(layout: str) -> str:
    """A layout's name lists its axes from the outermost, as `NHWGC` and `G_K` do."""
    if layout not in CONV_LAYOUTS.names:
        raise CkGenError(f"cannot make inputs in the layout {layout}")
    return layout.replace("_", "")


@rule("layout")
def _layouts_agree(kernel: GroupedConvFwd, gpu: Gpu) -> Iterator[str]:
    if kernel.is_channels_first() != kernel.b_layout.startswith("GKC"):
        axes = {1: "X", 2: "YX", 3: "ZYX"}.get(kernel.spatial_dims, "")
        fitting = f"GKC{axes}" if kernel.is_channels_first() else f"GK{axes}C"
        yield (
            f"a_layout = {kernel.a_layout} and b_layout = {kernel.b_layout} disagree on whether "
            f"channels come first{could_be('b_layout', [fitting])}"
        )


@rule("pipeline")
def _pipeline_loads_directly(kernel: GroupedConvFwd, gpu: Gpu) -> Iterator[str]:
    if kernel.scheduler == "Interwave":
        yield "direct_load has no scheduler = Interwave; scheduler could be Intrawave"
    if kernel.pipeline in ("v2", "v3", "v5"):
        yield f"pipeline = {kernel.pipeline} has no direct_load; pipeline could be v1, v4"


@attrs.frozen
class _ConvKernelName(KernelName):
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

    def may_differ(self, fields: Mapping[str, str]) -> set[str]:
        # CK narrows the direct loads that the GPU doesn't have.
        return {"a_vector", "b_vector"} if fields.get("direct_load") == "1" else set()
