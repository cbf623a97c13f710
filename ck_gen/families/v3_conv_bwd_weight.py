"""`DeviceGroupedConvBwdWeight_Xdl_CShuffleV3`: a weight gradient on the V3 pipelines."""

from collections.abc import Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Habits, KernelName
from ck_gen.families.shared.conv_gradient import CHANNELS_LAST, GROUPS_FIRST
from ck_gen.families.shared.fields import POSITIVE, parameter
from ck_gen.families.shared.implicit_bwd_weight import (
    IGNORED_IN_V3,
    V3_FUNCTION,
    V3BwdWeight,
    WeightKernelName,
    merged_groups_in,
)
from ck_gen.families.shared.tiled import DEVICE_HEADERS


@attrs.frozen(kw_only=True)
class V3ConvBwdWeight(V3BwdWeight):
    """A is the gradient of the output, B the input, and C the gradient of the weights."""

    family: ClassVar[str] = "v3_conv_bwd_weight"
    template: ClassVar[str] = "DeviceGroupedConvBwdWeight_Xdl_CShuffleV3"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_grouped_conv_bwd_weight_xdl_cshuffle_v3.hpp"
    layouts: ClassVar = (CHANNELS_LAST, GROUPS_FIRST)
    layouts_in_1d: ClassVar = (GROUPS_FIRST,)

    k_per_block: int = parameter("K0PerBlock", POSITIVE)
    """Despite CK's name, this is the whole K of a tile."""

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(precedence=1)

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        return [_OneStageKernelName(V3_FUNCTION, cls.header, IGNORED_IN_V3)]


@attrs.frozen
class _OneStageKernelName(WeightKernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        return (
            {} if merged_groups_in(other_arguments) else super().complete(fields, other_arguments)
        )
