"""Which instances can stand in for each other."""

import re
from typing import NamedTuple

from ck_gen.catalog.catalog import Entry
from ck_gen.catalog.columns import column
from ck_gen.model import unqualified


class Purpose(NamedTuple):
    """Instances with the same one compute the same result from the same tensors.

    Programs look up tuned tables by the type and the layout, so their spelling must stay.
    """

    interface: str
    dtype: str
    """With whatever else sets the result apart, as in `f32+tf32`."""
    layout: str


def purpose(entry: Entry) -> Purpose:
    instance = entry.instance
    traits = [
        column(instance, "dtype"),
        "tf32" * (column(instance, "a_compute_dtype") == "tf32"),
        *(field for field in ("permute_a", "permute_b") if column(instance, field) == "true"),
        *(column(instance, field) for field in ("a_op", "b_op", "c_op", "d_dtypes", "d_layouts")),
    ]
    dtype = "+".join(trait for trait in traits if trait not in ("", "PassThrough"))
    interface = unqualified(instance.operation.interface.name)
    return Purpose(interface, re.sub("_fnuz|_ocp", "", dtype), column(instance, "layout"))
