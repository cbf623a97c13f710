"""The limits that the sizes of problems set on an instance's vectors."""

import math
from collections.abc import Container, Mapping

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.request import EVERY_SIZE
from ck_gen.derivation.setting import elements_in_a_load
from ck_gen.derivation.shuffle import WIDEST_C_VECTOR
from ck_gen.families.shared.fields import FieldError
from ck_gen.families.shared.geometry import shuffle_axes
from ck_gen.families.shared.tiled import VECTOR_WIDTHS, Tiled
from ck_gen.problems.requirements import Multiple


def vector_multiples(kernel: Tiled, gpu: Gpu) -> list[Multiple]:
    """Each says which size of a problem a vector runs along."""
    return [
        each._replace(size=each.factor or each.size)
        for each in kernel.requirements(gpu).multiples
        if each.field in ("a_vector", "b_vector", "c_vector")
    ]


def limits_for(alignment: Mapping[str, int], multiples: list[Multiple]) -> dict[str, int]:
    """By field, the widest vector that divides these sizes."""
    widest: dict[str, int] = {}
    for size, _, field, *_ in multiples:
        if multiple := alignment.get(size.upper(), alignment.get(EVERY_SIZE)):
            widest[field] = math.gcd(multiple, widest.get(field, VECTOR_WIDTHS[-1]))
    return widest


def alignment_limits(alignment: Mapping[str, int], kernel: Tiled, gpu: Gpu) -> dict[str, int]:
    return limits_for(alignment, vector_multiples(kernel, gpu)) if alignment else {}


def require_known_sizes(alignment: Mapping[str, int], family: type[Tiled]) -> None:
    if unknown := alignment.keys() - {EVERY_SIZE, *map(str.upper, family.aligned_sizes)}:
        known = ", ".join(family.aligned_sizes)
        raise FieldError(f"alignment names no size '{min(unknown)}'; here it takes {known}")


def own_alignment(kernel: Tiled, gpu: Gpu, except_for: Container[str]) -> dict[str, int]:
    """The sizes along which a vector is narrower than it could be, as it is for odd sizes."""
    possible = {
        f"{each.name}_vector": min(
            each.per_thread[min(each.vector_dim, 2)], elements_in_a_load(each.dtype)
        )
        for each in kernel.operands()
    }
    _, columns = shuffle_axes(kernel, gpu)
    of_a_thread = columns.length // kernel.c_cluster[3]
    possible["c_vector"] = min(of_a_thread, elements_in_a_load(kernel.c_dtype), WIDEST_C_VECTOR)

    multiples = vector_multiples(kernel, gpu)
    narrowed = {each.size for each in multiples if each.of < possible[each.field]}
    set_anew = {m.size for m in multiples if m.field in except_for or f"{m.field}s" in except_for}
    alignment = {
        size.upper(): math.lcm(*(each.of for each in multiples if each.size == size))
        for size in narrowed - set_anew
    }
    # If it holds for each of its sizes, it is also meant for those of another layout.
    is_for_all = alignment and alignment.keys() == {each.size.upper() for each in multiples}
    return alignment | {EVERY_SIZE: max(alignment.values())} if is_for_all else alignment
