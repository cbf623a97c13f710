"""Which instances can stand in for each other."""

from collections.abc import Collection
from typing import NamedTuple

from ck_gen.catalog.columns import column
from ck_gen.catalog.entry import Entry
from ck_gen.ck.names import without_fp8_kind
from ck_gen.model import unqualified


class Purpose(NamedTuple):
    """Instances with the same one compute the same result from the same tensors.

    Programs look up tuned tables by the type and the layout, so their spelling must stay.
    """

    interface: str
    dtype: str
    """The data types, and whatever else sets the result apart, as in `f32+tf32`."""
    layout: str


def purpose(entry: Entry) -> Purpose:
    instance = entry.instance
    traits = [column(instance, "dtype")]
    if column(instance, "a_compute_dtype") == "tf32":
        traits.append("tf32")
    traits += [flag for flag in ("permute_a", "permute_b") if column(instance, flag) == "true"]
    for field in ("a_op", "b_op", "c_op", "d_dtypes", "d_layouts"):
        traits.append(column(instance, field))
    if entry.typed:
        traits += entry.typed.traits()
    dtype = "+".join(trait for trait in traits if trait not in ("", "PassThrough"))
    interface = unqualified(instance.operation.interface.name)
    return Purpose(interface, without_fp8_kind(dtype), column(instance, "layout"))


def types_serving(wanted: str, offered: Collection[str]) -> set[str]:
    """Where none is just a shape's type, those with an epilogue or another output serve."""
    return (
        {dtype for dtype in offered if dtype == wanted}
        or {dtype for dtype in offered if dtype.startswith(f"{wanted}+")}
        or {dtype for dtype in offered if dtype.startswith(f"{wanted}/{wanted}/")}
    )
