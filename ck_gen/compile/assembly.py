"""Read what kernels use from AMD GPU assembly."""

import re
from typing import NamedTuple

_KERNEL_END = re.compile(r"^; Occupancy: (\d+)$", re.MULTILINE)
_KERNEL_NAME = re.compile(r"\.amdhsa_kernel (\S+)")
_MATRIX_INSTRUCTION = re.compile(r"^\s+v_(?:mfma|smfmac|wmma)", re.MULTILINE)
_FIELD = re.compile(r"^    \.(\w+): +(\S+)$", re.MULTILINE)


class Resources(NamedTuple):
    """The worst figures among an instance's kernels that hold matrix instructions."""

    vgprs: int
    """Vector registers, including the accumulation registers."""
    sgprs: int
    spills: int
    """Vector registers that go to scratch memory."""
    lds_bytes: int
    occupancy: int
    """Waves on each SIMD."""


def resources(assembly: str, *, matrix_only: bool = True) -> Resources | None:
    """None if every kernel is empty. A sound instance also has some empty ones."""
    code, _, metadata = assembly.partition(".amdgpu_metadata")
    occupancy = _occupancy_by_kernel(code, matrix_only=matrix_only)
    if not occupancy:
        return None
    entries = [dict(_FIELD.findall(entry)) for entry in metadata.split("\n  - ")]
    kernels = [fields for fields in entries if fields.get("name") in occupancy]

    def largest(field: str) -> int:
        return max((int(fields.get(field, 0)) for fields in kernels), default=0)

    return Resources(
        vgprs=largest("vgpr_count"),
        sgprs=largest("sgpr_count"),
        spills=largest("vgpr_spill_count"),
        lds_bytes=largest("group_segment_fixed_size"),
        occupancy=min(occupancy.values()),
    )


def _occupancy_by_kernel(code: str, *, matrix_only: bool) -> dict[str, int]:
    """The compiler ends each kernel with a comment such as `; Occupancy: 2`."""
    occupancy = {}
    start = 0
    for end in _KERNEL_END.finditer(code):
        kernel = code[start : end.start()]
        start = end.end()
        if matrix_only and not _MATRIX_INSTRUCTION.search(kernel):
            continue
        if names := _KERNEL_NAME.findall(kernel):
            occupancy[names[-1]] = int(end[1])
    return occupancy
