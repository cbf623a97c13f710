"""`DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle`: the forward convolution from before V3.

It alone takes very few channels well, by merging groups, and channels-first tensors as they lie.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName, Tuning
from ck_gen.families.shared.classic import Classic, with_sides_swapped
from ck_gen.families.shared.conv import Conv, ConvKernelName
from ck_gen.families.shared.fields import INDEX, POSITIVE, implied, parameter
from ck_gen.families.shared.merged_groups import groups_can_merge
from ck_gen.families.shared.rules import Rules
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.limits.conv import ConvKernel
from ck_gen.model import Value
from ck_gen.problems.conv.requirements import ConvRequirements
from ck_gen.problems.requirements import Multiple, Violation

_DEPTHWISE_TRANSFORM = re.compile(r"ck::Xor<|Embed<ck::Tuple<ck::integral_constant<int, 3>")


@attrs.frozen(kw_only=True)
class ClassicConvFwd(Conv, Classic):
    """A forward convolution. A is the input, B the weights, and C (CK's E) the output."""

    family: ClassVar[str] = "classic_conv_fwd"
    template: ClassVar[str] = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_conv_fwd_multiple_abd_xdl_cshuffle.hpp"
    )
    later_added: ClassVar[Mapping[str, Value]] = {"NumGroupsToMerge": 1}

    a_lds_extra: int = parameter("ABlockLdsExtraM", INDEX)
    b_lds_extra: int = parameter("BBlockLdsExtraN", INDEX)
    merged_groups: int = parameter("NumGroupsToMerge", POSITIVE, 1)
    pipeline: str = implied("v1")

    def has_transposed_output(self) -> bool:
        """A 1x1 filter with vectors along the pixels takes channels-first tensors as they lie."""
        return (
            self.is_channels_first()
            and self.specialization == "Filter1x1Stride1Pad0"
            and (self.a_vector_dim, self.merged_groups) == (1, 1)
        )

    def is_transposed_first(self) -> bool:
        return self.is_channels_first() and not self.has_transposed_output()

    def is_depthwise(self) -> bool:
        return self.merged_groups > 1 or self.specialization == "Filter3x3"

    def a_vector_runs_along(self) -> str:
        if self.has_transposed_output():
            return "input pixels"
        return "G" if self.a_vector_dim == 1 and self.merged_groups > 1 else "C"

    def rules(self) -> Rules:
        return super().rules().plus(first=[groups_can_merge])

    def requirements(self, gpu: Gpu) -> ConvRequirements:
        needs = super().requirements(gpu)
        groups = Multiple("G", self.merged_groups, "merged_groups", "groups")
        return attrs.evolve(needs, multiples=(*needs.multiples, groups))

    def kernel_limits(self) -> ConvKernel:
        return super().kernel_limits()._replace(merged_groups=self.merged_groups)

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if self.merged_groups > 1 and self.a_layout.startswith("G"):
            yield Violation("groups", f"CK merges no groups in a_layout = {self.a_layout}")
        if self.is_depthwise() and self.b_vector > 1:
            yield Violation("vector", f"it needs C = 1, but has b_vector = {self.b_vector}")

    def type_string(self, gpu: Gpu) -> TypeString:
        printed = super().type_string(gpu)
        return printed._replace(values=(*printed.values, str(self.merged_groups)))

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(merged_groups=self.merged_groups)

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_grouped_conv_fwd_multiple_abd_xdl_cshuffle"
        return [
            _ClassicKernelName(function, cls.header, COMPUTED_BY_CK),
            _TransposedKernelName(function, cls.header, ignored=("m_xdl_per_wave",)),
        ]


@attrs.frozen
class _ClassicKernelName(ConvKernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        # Merged groups and a fixed 3x3 filter have transforms of their own, which tell no axes.
        if any(_DEPTHWISE_TRANSFORM.search(text) for text in other_arguments):
            return fields
        return {**super().complete(fields, other_arguments), "merged_groups": "1"}


@attrs.frozen
class _TransposedKernelName(KernelName):
    """For a transposed output, the kernel has the weights as its A and the input as its B."""

    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        if fields.get("b_vector_dim") != "1":
            return {}
        return with_sides_swapped(fields)
