"""Find where an instance rounds more coarsely than the types of its tensors promise."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ck_gen.ck.names import SIGNIFICANT_BITS
from ck_gen.families.shared.rules import Violation, could_be

_WITH_THE_RANGE_OF_F32 = {"bf16", "tf32", "f32", "f64"}


class Stage(NamedTuple):
    """A type that values pass through inside a kernel."""

    field: str
    dtype: str
    earlier: tuple[str, ...]
    """The types that those values have had before."""


def precision_losses(stages: Iterable[Stage], c_dtype: str) -> Iterator[Violation]:
    """A stage may round as coarsely as an earlier type does, or as the output will."""
    for field, dtype, earlier in stages:
        others = (*earlier, c_dtype)
        if not all(name in SIGNIFICANT_BITS for name in (dtype, *others)):
            continue  # nothing is known of a user's own type
        coarsest = min(others, key=SIGNIFICANT_BITS.__getitem__)
        bits, wanted = SIGNIFICANT_BITS[dtype], SIGNIFICANT_BITS[coarsest]
        if bits < wanted:
            yield Violation(
                "precision",
                f"{field} = {dtype} loses precision: it keeps {bits} significant bits, where "
                f"{coarsest} has {wanted}{could_be(field, [coarsest])}",
            )
        elif dtype == "f16" and set(others) <= _WITH_THE_RANGE_OF_F32:
            yield Violation(
                "precision",
                f"{field} = f16 overflows above 65504, where {coarsest} does not"
                f"{could_be(field, [coarsest])}",
            )
