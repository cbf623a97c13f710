"""Find where an instance rounds more coarsely than the types of its tensors promise."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ck_gen.families.shared.rules import could_be
from ck_gen.problems.dtypes import DataType, data_type
from ck_gen.problems.requirements import Violation

_WITH_THE_RANGE_OF_F32 = {"bf16", "tf32", "f32", "f64"}


class Stage(NamedTuple):
    """A type that values pass through inside a kernel."""

    field: str
    dtype: str
    earlier: tuple[str, ...]
    """The types that those values have had before."""


def computed_as(dtype: str, stages: tuple[str, str], c_dtype: str) -> DataType | None:
    """The type of the first stage that changes an input's values, or the bytes to pass for it."""
    own = data_type(dtype[0] if isinstance(dtype, tuple) else dtype)
    if dtype == "i4" and stages[0] != c_dtype:  # CK unpacks it in another order for each type
        return data_type(stages[0])
    return next((stage for stage in map(data_type, stages) if not stage.holds(own)), None)


def precision_losses(stages: Iterable[Stage], c_dtype: str) -> Iterator[Violation]:
    """A stage may round as coarsely as an earlier type does, or as the output will."""
    for field, dtype, earlier in stages:
        others = (*earlier, c_dtype)
        if not all(data_type(name).bits for name in (dtype, *others)):
            continue  # nothing is known of a user's own type
        coarsest = min(others, key=lambda name: data_type(name).significant_bits)
        bits, wanted = data_type(dtype).significant_bits, data_type(coarsest).significant_bits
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
