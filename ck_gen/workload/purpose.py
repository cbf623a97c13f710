"""Which instances can stand in for each other."""

from typing import NamedTuple

from ck_gen.catalog.catalog import Entry
from ck_gen.catalog.columns import abbreviated, column


class Purpose(NamedTuple):
    """Instances with the same one compute the same result from the same tensors."""

    family: str
    dtype: str
    """With whatever else sets the result apart, as in `f32+tf32`."""
    layout: str


def purpose(entry: Entry) -> Purpose:
    instance, kernel = entry.instance, entry.typed
    assert kernel is not None
    traits = [
        abbreviated(instance, "dtype"),
        "tf32" * (kernel.a_compute_dtype == "tf32"),
        *(field for field in ("permute_a", "permute_b") if getattr(kernel, field, False)),
        *(column(instance, field) for field in ("a_op", "b_op", "c_op", "d_dtypes", "d_layouts")),
    ]
    dtype = "+".join(trait for trait in traits if trait not in ("", "PassThrough"))
    return Purpose(kernel.family, dtype, abbreviated(instance, "layout"))
