"""`DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3`: a forward convolution as a GEMM."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Habits, KernelName
from ck_gen.families.shared.conv import Conv, ConvKernelName
from ck_gen.families.shared.fields import FLAG, parameter
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tile_rules import (
    steps_divide_tile,
    threads_cover_output,
    tiles_fit_lds,
)
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS, VECTOR_WIDTHS
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.limits.conv import ConvKernel
from ck_gen.model import Value
from ck_gen.problems.conv.requirements import ConvRequirements
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.requirements import Violation

_DIRECT_BYTES = (4, 8, 12, 16)


@attrs.frozen(kw_only=True)
class GroupedConvFwd(Conv, XdlV3):
    """A forward convolution. A is the input, B the weights, and C (CK's E) the output."""

    family: ClassVar[str] = "grouped_conv_fwd"
    template: ClassVar[str] = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp"
    )
    later_added: ClassVar[Mapping[str, Value]] = {"DirectLoad": False}

    direct_load: bool = parameter("DirectLoad", FLAG, default=False)

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(writes_fp8=False)

    def readable_weights(self) -> list[str]:
        return ["GKC*"] if self.is_channels_first() else super().readable_weights()

    def rules(self) -> Rules:
        rules = super().rules()
        if not self.direct_load:
            return rules
        # Direct loads bypass the registers, so the rules on a thread's loads don't apply.
        then = (steps_divide_tile, threads_cover_output, tiles_fit_lds)
        return Rules((*rules.first, _pipeline_loads_directly, _loads_whole_words), then)

    def prefetched_steps(self, gpu: Gpu) -> int:
        is_direct_v4 = self.direct_load and self.pipeline == "v4"
        return 2 if is_direct_v4 else super().prefetched_steps(gpu)

    def requirements(self, gpu: Gpu) -> ConvRequirements:
        return attrs.evolve(super().requirements(gpu), whole_tiles={})

    def kernel_limits(self) -> ConvKernel:
        return super().kernel_limits()._replace(limits_matrices=True)

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if isinstance(self.a_dtype, tuple) or isinstance(self.b_dtype, tuple):
            yield Violation("kind", "CK runs no convolution of several inputs on this kernel")
        if self.direct_load and not gpu.has_direct_load:
            yield Violation("gpu", f"{gpu.name} has no direct_load")

    def type_string(self, gpu: Gpu) -> TypeString:
        name = f"{self.template}_DirectLoad" if self.direct_load else self.template
        printed = super().type_string(gpu)._replace(name=name, has_labels_inside=True)
        return printed.plus(
            BlkGemmPipelineScheduler=self.scheduler, BlkGemmPipelineVersion=self.pipeline
        )

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        # The kernel sees matrices, whatever the tensors' layouts are.
        ignored = (*COMPUTED_BY_CK, "a_layout", "b_layout", "c_layout")
        return [_V3KernelName("kernel_grouped_conv_fwd_xdl_cshuffle_v3", cls.header, ignored)]


@rule("pipeline")
def _pipeline_loads_directly(kernel: GroupedConvFwd, gpu: Gpu) -> Iterator[str]:
    if kernel.scheduler == "Interwave":
        yield "direct_load has no scheduler = Interwave; scheduler could be Intrawave"
    if kernel.pipeline in ("v2", "v3", "v5"):
        yield f"pipeline = {kernel.pipeline} has no direct_load; pipeline could be v1, v4"


@rule("transfer")
def _loads_whole_words(kernel: GroupedConvFwd, gpu: Gpu) -> Iterator[str]:
    """Of these, CK turns a load of 8 bytes into two of 4."""
    for name in "ab":
        width, size = getattr(kernel, f"{name}_vector"), data_type(getattr(kernel, f"{name}_dtype"))
        if size.bits and width * size.bytes not in _DIRECT_BYTES:
            fitting = [each for each in VECTOR_WIDTHS if each * size.bytes in _DIRECT_BYTES]
            yield (
                f"direct_load moves 4 to 16 bytes at once, and {name}_vector = {width} has "
                f"{width * size.bytes:g}{could_be(f'{name}_vector', fitting)}"
            )


@attrs.frozen
class _V3KernelName(ConvKernelName):
    def may_differ(self, fields: Mapping[str, str]) -> set[str]:
        # CK narrows the direct loads that the GPU doesn't have.
        return {"a_vector", "b_vector"} if fields.get("direct_load") == "1" else set()
