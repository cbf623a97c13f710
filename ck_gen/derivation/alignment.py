"""The limits that the sizes of problems set on an instance's vectors."""

import math
from collections.abc import Mapping

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.setting import elements_in_a_load
from ck_gen.derivation.shuffle import WIDEST_C_VECTOR
from ck_gen.families.shared.fields import FieldError
from ck_gen.families.shared.geometry import shuffle_axes
from ck_gen.families.shared.tile_rules import VECTOR_WIDTHS
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.requirements import Multiple


def vector_multiples(kernel: Tiled, gpu: Gpu) -> list[Multiple]:
    """Each says which size of a problem a vector runs along."""
    return [each for each in kernel.requirements(gpu).multiples if each.rule == "vector"]


def limits_for(sizes: Mapping[str, int], multiples: list[Multiple]) -> dict[str, int]:
    """By field, the widest vector that divides these sizes."""
    widest: dict[str, int] = {}
    for size, _, field, *_ in multiples:
        if size in sizes:
            widest[field] = math.gcd(sizes[size], widest.get(field, VECTOR_WIDTHS[-1]))
    return widest


def alignment_limits(
    alignment: int | Mapping[str, int] | None, kernel: Tiled, gpu: Gpu
) -> dict[str, int]:
    if alignment is None:
        return {}
    multiples = vector_multiples(kernel, gpu)
    names = {size.upper(): size for size in (*kernel.tile_sizes(), *(m.size for m in multiples))}
    if isinstance(alignment, int):
        return limits_for(dict.fromkeys(names.values(), alignment), multiples)
    if unknown := alignment.keys() - names.keys():
        known = ", ".join(dict.fromkeys(each.size for each in multiples))
        raise FieldError(f"alignment names no size '{min(unknown)}'; vectors run along {known}")
    return limits_for({names[name]: of for name, of in alignment.items()}, multiples)


def own_limits(kernel: Tiled, gpu: Gpu) -> dict[str, int]:
    """The vectors that are narrower than they could be, as they are for odd sizes."""
    possible = {
        f"{each.name}_vector": min(
            each.per_thread[min(each.vector_dim, 2)], elements_in_a_load(each.dtype)
        )
        for each in kernel.operands()
    }
    _, columns = shuffle_axes(kernel, gpu)
    of_a_thread = columns.length // kernel.c_cluster[3]
    possible["c_vector"] = min(of_a_thread, elements_in_a_load(kernel.c_dtype), WIDEST_C_VECTOR)
    widths = {field: getattr(kernel, field) for field in possible}
    return {field: width for field, width in widths.items() if width < possible[field]}
