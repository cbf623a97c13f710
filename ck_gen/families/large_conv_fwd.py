"""`DeviceGroupedConvFwdMultipleD_Xdl_CShuffle_Large_Tensor`: for an image of more than 2 GB.

CK halves the image until each piece is small enough, and runs the pieces in one kernel.
"""

from collections.abc import Iterator
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Habits, KernelName, Tuning
from ck_gen.families.shared.classic import Classic
from ck_gen.families.shared.conv import Conv
from ck_gen.families.shared.fields import INDEX, implied, parameter
from ck_gen.families.shared.rules import Rules, rule
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.limits.conv import ConvKernel
from ck_gen.problems.requirements import Violation


@attrs.frozen(kw_only=True)
class LargeConvFwd(Conv, Classic):
    """A forward convolution. A is the input, B the weights, and C (CK's E) the output."""

    family: ClassVar[str] = "large_conv_fwd"
    template: ClassVar[str] = "DeviceGroupedConvFwdMultipleD_Xdl_CShuffle_Large_Tensor"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_conv_fwd_multiple_d_xdl_large_tensor_cshuffle.hpp"
    )
    takes_channels_first: ClassVar[bool] = False

    a_lds_extra: int = parameter("ABlockLdsExtraM", INDEX)
    b_lds_extra: int = parameter("BBlockLdsExtraN", INDEX)
    pipeline: str = implied("v1")

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        habits = super().habits(gpu)
        return habits._replace(precedence=habits.precedence + 1)

    def is_depthwise(self) -> bool:
        return self.specialization == "Filter3x3"

    def rules(self) -> Rules:
        return super().rules().plus(first=[_ds_have_the_output_type])

    def kernel_limits(self) -> ConvKernel:
        return super().kernel_limits()._replace(cuts_images=True)

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if set(self.d_layouts) - {self.c_layout}:
            yield Violation("layout", "each D must have the layout of the output")
        if self.is_depthwise() and self.a_layout.startswith("G"):
            yield Violation("layout", f"Filter3x3 takes no a_layout = {self.a_layout}")

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(loop="classic in pieces")

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_grouped_conv_fwd_multiple_d_grouped_gemm_xdl_cshuffle"
        return [KernelName(function, cls.header, COMPUTED_BY_CK)]


@rule("d-tensors")
def _ds_have_the_output_type(kernel: LargeConvFwd, gpu: Gpu) -> Iterator[str]:
    if set(kernel.d_dtypes) - {kernel.c_dtype}:
        yield f"each of d_dtypes = {kernel.d_dtypes} must be c_dtype = {kernel.c_dtype}"
