"""What `--dtype` and `--layout` mean for shapes."""

import logging
from collections.abc import Iterable
from typing import Any

import attrs

from ck_gen.ck.names import problem_layout
from ck_gen.errors import counted
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature_text import normal_dtype

log = logging.getLogger(__name__)


def overridden(shapes: list[Shape], dtypes: str | None, layouts: str | None) -> list[Shape]:
    """`--dtype` and `--layout` override a shape's own if they exclude it."""
    types = [normal_dtype(name) for name in dtypes.split(",")] if dtypes else []
    orders = [problem_layout(name) for name in layouts.split(",")] if layouts else []

    def override(shape: Shape) -> Shape:
        if types and shape.dtype and not any(_includes(wanted, shape.dtype) for wanted in types):
            shape = attrs.evolve(shape, dtype="")
        if (
            orders
            and shape.layout
            and not any(f"{shape.layout}/".startswith(f"{o}/") for o in orders)
        ):
            no_gaps: dict[str, Any] = dict.fromkeys(shape.stride_columns)
            shape = attrs.evolve(shape, layout="", **no_gaps)
        return shape

    result = list(map(override, shapes))
    pairs = zip(shapes, result, strict=True)
    if count := sum((old.dtype, old.layout) != (new.dtype, new.layout) for old, new in pairs):
        log.warning(
            "--dtype or --layout overrides the type or layout of %s", counted(count, "shape")
        )
    return result


def _includes(wanted: str, dtype: str) -> bool:
    """`f8` includes each type with fp8 inputs. A type with a `+` includes only itself."""
    if wanted == without_fp8_kind(wanted):
        dtype = without_fp8_kind(dtype)
    return dtype == wanted or ("+" not in wanted and dtype.startswith((f"{wanted}/", f"{wanted}+")))


def in_each_type(shapes: Iterable[Shape], dtypes: str | None) -> list[Shape]:
    """A shape that has no type stands for one in each of `--dtype`."""
    # A plain `f8` there stands for any output, so it asks for no signature in particular.
    types = [
        name for name in (dtypes or "").split(",") if without_fp8_kind(normal_dtype(name)) != "f8"
    ]
    return [
        typed
        for shape in shapes
        for typed in (
            [shape] if shape.dtype else (attrs.evolve(shape, dtype=name) for name in types)
        )
    ]
