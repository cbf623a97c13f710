"""Some templates put several groups of a depthwise convolution into one GEMM."""

from collections.abc import Iterator
from typing import Protocol

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.rules import could_be, rule

_MERGEABLE = (1, 2, 4, 8, 16, 32, 64)


class _Merging(Protocol):
    merged_groups: int


@rule("groups")
def groups_can_merge(kernel: _Merging, gpu: Gpu) -> Iterator[str]:
    if kernel.merged_groups not in _MERGEABLE:
        way_out = could_be("merged_groups", _MERGEABLE)
        yield f"merged_groups = {kernel.merged_groups} is not a power of two up to 64{way_out}"
