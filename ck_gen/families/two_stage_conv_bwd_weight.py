"""`DeviceGroupedConvBwdWeightTwoStage_Xdl_CShuffle`: a weight gradient that is summed in f32.

Its GEMM writes to a workspace, and a second kernel rounds each sum once. It alone takes depthwise
convolutions well, by merging groups.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName, Tuning
from ck_gen.families.shared.conv_gradient import CHANNELS_FIRST, CHANNELS_LAST, Transposition
from ck_gen.families.shared.fields import POSITIVE, implied, parameter, same_as
from ck_gen.families.shared.implicit_bwd_weight import (
    IGNORED_IN_V3,
    V3_FUNCTION,
    V3BwdWeight,
    WeightKernelName,
    merged_groups_in,
)
from ck_gen.families.shared.merged_groups import groups_can_merge
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import DEVICE_HEADERS, Fields
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.limits.conv_bwd_weight import BwdWeightKernel
from ck_gen.model import Value
from ck_gen.problems.conv_bwd_weight.shape import ADJACENT_INPUTS
from ck_gen.problems.requirements import Multiple, Violation, whole_vectors


@attrs.frozen(kw_only=True)
class TwoStageConvBwdWeight(V3BwdWeight):
    """A is the gradient of the output, B the input, and C the gradient of the weights."""

    family: ClassVar[str] = "two_stage_conv_bwd_weight"
    template: ClassVar[str] = "DeviceGroupedConvBwdWeightTwoStage_Xdl_CShuffle"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_conv_bwd_weight_two_stage_xdl_cshuffle.hpp"
    )
    layouts: ClassVar = (CHANNELS_LAST, *CHANNELS_FIRST)
    later_added: ClassVar[Mapping[str, Value]] = {
        "TransposeTransferSrcScalarPerVector": 1,
        "TransposeTransferDstScalarPerVector": 1,
    }

    shuffle_dtype: str = implied(same_as("acc_dtype"))
    merged_groups: int = parameter("NumGroupsToMerge", POSITIVE, 1)
    transpose_src_vector: int = parameter("TransposeTransferSrcScalarPerVector", POSITIVE, 1)
    transpose_dst_vector: int = parameter("TransposeTransferDstScalarPerVector", POSITIVE, 1)

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        """With merged groups, a vector runs along them, and the weights have one channel."""
        usual = super().usual_fields(given)
        if (merged := given.get("merged_groups", 1)) > 1:
            width = min(merged, 8)
            return usual | {"a_vector": width, "b_vector": width, "c_vector": 1}
        return usual

    def sum_dtype(self) -> str:
        return self.acc_dtype

    def transpositions(self) -> list[Transposition]:
        return self.transpositions_with(self.transpose_src_vector, self.transpose_dst_vector)

    def rules(self) -> Rules:
        return super().rules().plus(first=[groups_can_merge], then=[_vectors_stay_in_merged_groups])

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if self.merged_groups > 1 and self.c_vector > 1:
            yield Violation("vector", f"it needs C = 1, but has c_vector = {self.c_vector}")
        if self.merged_groups > min(self.m_per_block, self.n_per_block):
            yield Violation("groups", "the merged groups don't fit into one tile")

    def multiples(self) -> Iterator[Multiple]:
        if self.merged_groups > 1:
            yield Multiple("G", self.merged_groups, "merged_groups", "groups")
        else:
            yield whole_vectors("K", self.a_vector, "a_vector")
            yield whole_vectors(ADJACENT_INPUTS, self.b_vector, "b_vector")._replace(factor="C")
            yield whole_vectors("C", self.c_vector, "c_vector")

    def kernel_limits(self) -> BwdWeightKernel:
        merged = self.merged_groups
        widest = max(self.a_vector, self.b_vector) if merged > 1 else self.b_vector
        limits = super().kernel_limits()
        return limits._replace(merged_groups=merged, input_vector=widest, has_workspace=True)

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(merged_groups=self.merged_groups)

    def type_string(self, gpu: Gpu) -> TypeString:
        words = [
            *self.printed_values(self.k_per_block),
            f"BlkGemmPipelineScheduler: {self.scheduler}",
            f"BlkGemmPipelineVersion: {self.pipeline}",
            self.merged_groups,
        ]
        if self.is_channels_first():
            words.append(f"TransposeTransferSrcScalarPerVector: {self.transpose_src_vector}")
            words.append(f"TransposeTransferDstScalarPerVector: {self.transpose_dst_vector}")
        return TypeString.exactly(f"{self.template}<{', '.join(map(str, words))}>")

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        return [_TwoStageKernelName(V3_FUNCTION, cls.header, (*IGNORED_IN_V3, "c_dtype"))]


@rule("groups")
def _vectors_stay_in_merged_groups(kernel: TwoStageConvBwdWeight, gpu: Gpu) -> Iterator[str]:
    """The next column of B belongs to another tap, and so to another pixel."""
    merged, width = kernel.merged_groups, kernel.b_vector
    if merged > 1 and merged % width:
        yield (
            f"b_vector = {width} doesn't divide merged_groups = {merged}, along which it runs"
            f"{could_be('b_vector', [1])}"
        )


@attrs.frozen
class _TwoStageKernelName(WeightKernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        if merged := merged_groups_in(other_arguments):
            return {**super().complete(fields, other_arguments), "merged_groups": merged}
        return {}
