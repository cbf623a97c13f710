"""What each step of a derivation knows beside the fields that are already chosen."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Habits
from ck_gen.problems.dtypes import data_type

WIDEST_LOAD_BYTES = 16
REGISTER_BYTES = 4
USUAL_SIDES = (16, 32, 64, 128, 256)


class Setting(NamedTuple):
    gpu: Gpu
    habits: Habits
    widest: Mapping[str, int]
    """Limits on `a_vector`, `b_vector` and `c_vector`."""

    def widest_vector(self, field: str, dtype: str) -> int:
        return min(elements_in_a_load(dtype), self.widest.get(field, elements_in_a_load(dtype)))


def elements_in_a_load(dtype: str) -> int:
    return int(WIDEST_LOAD_BYTES / data_type(dtype).bytes)


def halving(start: int, least: int = 1) -> Iterator[int]:
    while start >= least:
        yield start
        start //= 2


def divisors(number: int, most: int) -> list[int]:
    return [each for each in range(1, min(number, most) + 1) if number % each == 0]
