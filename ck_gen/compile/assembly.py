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
    """Accumulation registers included."""
    sgprs: int
    spills: int
    """Vector registers that go to scratch memory."""
    lds_bytes: int
    occupancy: int
    """Waves on each SIMD."""


def resources(assembly: str, *, matrix_only: bool = True) -> Resources | None:
    """None if every kernel is empty. A sound instance also has some empty ones."""
    code, _, metadata = assembly.partition(".amdgpu_metadata")
    parts = _KERNEL_END.split(code)
    occupancy = {
        name: int(waves)
        for text, waves in zip(parts[::2], parts[1::2], strict=False)
        if not matrix_only or _MATRIX_INSTRUCTION.search(text)
        for name in _KERNEL_NAME.findall(text)[-1:]
    }
    if not occupancy:
        return None
    described = (dict(_FIELD.findall(entry)) for entry in metadata.split("\n  - "))
    kernels = [fields for fields in described if fields.get("name") in occupancy]
    keys = ("vgpr_count", "sgpr_count", "vgpr_spill_count", "group_segment_fixed_size")
    worst = (max((int(fields.get(key, 0)) for fields in kernels), default=0) for key in keys)
    return Resources._make([*worst, min(occupancy.values())])
