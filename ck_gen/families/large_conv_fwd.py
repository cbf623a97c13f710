"""`DeviceGroupedConvFwdMultipleD_Xdl_CShuffle_Large_Tensor`: for an image of more than 2 GB.

CK halves the image until each piece is small enough, and runs the pieces in one kernel.
"""

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName, Tuning
from ck_gen.families.shared.classic import Classic
from ck_gen.families.shared.conv import Conv
from ck_gen.families.shared.conv_requirements import ConvRequirements
from ck_gen.families.shared.fields import INDEX, implied, parameter
from ck_gen.families.shared.requirements import MOST_BYTES
from ck_gen.families.shared.rules import Rules, Violation, rule
from ck_gen.families.shared.shapes import ConvShape
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS

_MOST_PIECES = 16


@attrs.frozen(kw_only=True)
class LargeConvFwd(Conv, Classic):
    """A forward convolution. A is the input, B the weights, and C (CK's E) the output."""

    family: ClassVar[str] = "large_conv_fwd"
    template: ClassVar[str] = "DeviceGroupedConvFwdMultipleD_Xdl_CShuffle_Large_Tensor"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_conv_fwd_multiple_d_xdl_large_tensor_cshuffle.hpp"
    )

    a_lds_extra: int = parameter("ABlockLdsExtraM", INDEX)
    b_lds_extra: int = parameter("BBlockLdsExtraN", INDEX)
    pipeline: str = implied("v1")

    def is_depthwise(self) -> bool:
        return self.specialization == "Filter3x3"

    def rules(self) -> Rules:
        return super().rules().plus(first=[_ds_have_the_output_type])

    def requirements(self, gpu: Gpu) -> ConvRequirements:
        return _InPieces(**attrs.asdict(super().requirements(gpu), recurse=False))

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if self.is_channels_first():
            yield Violation("layout", f"{self.template} takes no a_layout = {self.a_layout}")
        if set(self.d_layouts) - {self.c_layout}:
            yield Violation("layout", "each D must have the layout of the output")
        if self.is_depthwise() and self.a_layout.startswith("G"):
            yield Violation("layout", f"Filter3x3 takes no a_layout = {self.a_layout}")

    def tuning(self) -> Tuning:
        tuning = super().tuning()
        return tuning._replace(tile=tuning.tile._replace(loop="classic in pieces"))

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_grouped_conv_fwd_multiple_d_grouped_gemm_xdl_cshuffle"
        return [KernelName(function, cls.header, COMPUTED_BY_CK)]


@rule("d-tensors")
def _ds_have_the_output_type(kernel: LargeConvFwd, gpu: Gpu) -> Iterator[str]:
    if set(kernel.d_dtypes) - {kernel.c_dtype}:
        yield f"each of d_dtypes = {kernel.d_dtypes} must be c_dtype = {kernel.c_dtype}"


class _Axis(NamedTuple):
    """One axis of a piece of the image."""

    image: int
    output: int
    left_pad: int
    stride: int
    window: int

    def halves(self) -> "tuple[_Axis, _Axis] | None":
        half = self.output // 2
        left_end = (half - 1) * self.stride + self.window - self.left_pad
        right_start = half * self.stride - self.left_pad
        if half == 0 or right_start <= 0 or left_end > self.image:
            return None
        rest = self.output - half
        right_length = min(self.image - right_start, (rest - 1) * self.stride + self.window)
        return (
            self._replace(image=left_end, output=half),
            self._replace(image=right_length, output=rest, left_pad=0),
        )


@attrs.frozen(kw_only=True)
class _InPieces(ConvRequirements):
    def _why_too_large(self, shape: ConvShape) -> Violation | None:
        if self._image_bytes(shape) > MOST_BYTES and not self._fits_in_pieces(shape):
            return Violation("size", f"an image doesn't fit in {_MOST_PIECES} pieces of 2 GB")
        return self._why_large_weights(shape)

    def _fits_in_pieces(self, shape: ConvShape) -> bool:
        pairs = zip(shape.filter, shape.dilation, strict=True)
        windows = [(taps - 1) * dilation + 1 for taps, dilation in pairs]
        uncut = [list(map(_Axis, shape.image, shape.output, shape.pad, shape.stride, windows))]
        pieces = 1
        while uncut and pieces <= _MOST_PIECES:
            axes = uncut.pop()
            if self._span(shape, axes) <= MOST_BYTES:
                continue
            place = next((place for place, axis in enumerate(axes) if axis.halves()), None)
            if place is None:
                return False
            for half in axes[place].halves() or ():
                uncut.append([*axes[:place], half, *axes[place + 1 :]])
            pieces += 1
        return pieces <= _MOST_PIECES

    def _span(self, shape: ConvShape, axes: list[_Axis]) -> int:
        """The bytes from a piece's first pixel to its last, in the input or in the output."""
        inputs = outputs = 1
        for place, axis in enumerate(axes, 1):
            inputs += (axis.image - 1) * math.prod(shape.image[place:])
            outputs += (axis.output - 1) * math.prod(shape.output[place:])
        of_input, of_output = self._pixel_bytes(shape)
        return max(inputs * of_input, outputs * of_output)
