"""Find the most usual instance of a family that has the requested fields and breaks no rule.

The steps only propose values. The family's rules decide, so a new family needs no code here.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.alignment import alignment_limits
from ck_gen.derivation.data_types import with_inner_types
from ck_gen.derivation.request import TILE_FIELDS, NoInstanceError, Request
from ck_gen.derivation.setting import Setting, elements_in_a_load
from ck_gen.derivation.shuffle import shuffle_options
from ck_gen.derivation.transfers import k1_options, transfer_options
from ck_gen.derivation.waves import wave_options
from ck_gen.families.shared.fields import FieldError
from ck_gen.families.shared.tiled import Fields, Tiled
from ck_gen.problems.requirements import Violation
from ck_gen.problems.signature import bias_layout

_LOADS_IN_THE_USUAL_K = 8
_NEEDED = {
    "dtype, such as bf16 or f8/f8/bf16": ("a_dtype", "b_dtype", "c_dtype"),
    "layout, such as rcr or NHWC": ("a_layout", "b_layout"),
    "tile, such as 128x128x64": TILE_FIELDS[:2],
}


class _Step(NamedTuple):
    options: Callable[[Fields, Setting], Iterable[Fields]]
    mends: tuple[str, ...]
    """The rules that another of its options may meet."""


_STEPS = (
    _Step(
        wave_options, ("tile", "k-pack", "transfer", "schedule", "shuffle", "pipeline", "swizzle")
    ),
    _Step(k1_options, ("tile", "k-pack", "transfer", "schedule", "swizzle")),
    _Step(functools.partial(transfer_options, "a"), ("schedule", "swizzle")),
    _Step(functools.partial(transfer_options, "b"), ("schedule", "swizzle")),
    _Step(shuffle_options, ("shuffle", "lds")),
)


def search(family: type[Tiled], request: Request, gpu: Gpu) -> Tiled:
    fields = _before_the_search(family, request.fields, gpu)
    setting = Setting(gpu, family.habits(gpu), request.widest)
    kernel = _first_valid(family, fields, setting, _STEPS)
    if isinstance(kernel, Tiled) and request.alignment:
        # Only an instance knows which size each of its vectors runs along.
        widest = alignment_limits(request.alignment, kernel, gpu)
        for field, width in widest.items():
            if fields.get(field, 1) > width:
                fault = f"{field} = {fields[field]} is wider than the alignment allows"
                raise NoInstanceError(Violation("alignment", fault))
        kernel = _first_valid(family, fields, setting._replace(widest=widest), _STEPS)
    if isinstance(kernel, Violation):
        raise NoInstanceError(kernel)
    return kernel


def usual_k(family: type[Tiled], fields: Fields) -> int:
    """128 bytes of each row, unless the family has a habit of its own."""
    widths = (elements_in_a_load(fields[f"{name}_dtype"]) for name in "ab")
    return family.usual_fields(fields).get("k_per_block") or _LOADS_IN_THE_USUAL_K * min(widths)


def _before_the_search(family: type[Tiled], given: Fields, gpu: Gpu) -> Fields:
    """The fields that don't depend on how the tile is shared."""
    if missing := [key for key, fields in _NEEDED.items() if not given.keys() >= set(fields)]:
        raise FieldError(f"needs a {', and a '.join(missing)}")
    fields = family.checked(given)
    fields = family.usual_fields(fields) | {"k_per_block": usual_k(family, fields)} | fields
    if fields.get("d_dtypes") and "d_layouts" not in fields:
        if len(fields["d_dtypes"]) > 1:
            raise FieldError("d_dtypes names several tensors, so it needs d_layouts beside it")
        fields["d_layouts"] = (bias_layout(fields["c_layout"]),)
    if (widths := fields.get("c_vectors")) and fields.setdefault("c_vector", widths[0]) != widths[
        0
    ]:
        raise FieldError(f"c_vector = {fields['c_vector']} is not the first of c_vectors")
    if fields.get("block_size", 0) > gpu.most_threads:
        fault = f"block_size = {fields['block_size']} is more than {gpu.most_threads} threads"
        raise NoInstanceError(Violation("tile", fault))
    return with_inner_types(fields, gpu)


def _first_valid(
    family: type[Tiled], fields: Fields, setting: Setting, steps: Sequence[_Step]
) -> Tiled | Violation:
    """Or else what stands in the way of the most usual one."""
    if not steps:
        kernel = family.from_derived(fields)
        return kernel.requirements(setting.gpu).fault or kernel
    step, *later = steps
    faults: list[Violation] = []
    tried: list[Fields] = []
    for option in step.options(fields, setting):
        if (chosen := option | fields) in tried:
            continue
        tried.append(chosen)
        result = _first_valid(family, chosen, setting, later)
        if isinstance(result, Tiled) or (result.rule not in step.mends and not faults):
            return result
        faults.append(result)
    return faults[0]
