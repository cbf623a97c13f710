"""Find what an old catalog could compute, and a new one can't."""

from collections.abc import Iterable
from typing import NamedTuple

from ck_gen.catalog.columns import column
from ck_gen.catalog.entry import Entry
from ck_gen.model import unqualified
from ck_gen.problems.dtypes import without_fp8_kind

_EPILOGUE_FIELDS = ("a_op", "b_op", "c_op", "d_dtypes", "d_layouts")


class Coverage(NamedTuple):
    """What a caller may need some instance for."""

    interface: str
    dtype: str
    layout: str


def coverage(entries: Iterable[Entry]) -> set[Coverage]:
    return set(map(coverage_of, entries))


def coverage_of(entry: Entry) -> Coverage:
    """Two GPUs may be compared, so the kind of fp8 doesn't count."""
    instance = entry.instance
    if entry.signature:
        dtype = entry.signature.dtype
    else:  # without a family, only the names of its parameters tell
        words = (column(instance, field) for field in ("dtype", *_EPILOGUE_FIELDS))
        dtype = "+".join(word for word in words if word not in ("", "PassThrough"))
    interface = unqualified(instance.operation.interface.name)
    return Coverage(interface, without_fp8_kind(dtype), column(instance, "layout"))
