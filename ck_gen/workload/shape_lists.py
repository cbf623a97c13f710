"""Read the files that list problem sizes. See docs/workloads.md."""

import re
from pathlib import Path

from ck_gen.errors import CkGenError, Location, errors_at, suggest
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape
from ck_gen.io.paths import StrPath
from ck_gen.io.tables import CsvRow, read_rows

_GEMM_COLUMNS = ("M", "N", "K")
_CONV_COLUMNS = ("N", "C", "K", "W", "X")
# The column of the filter's size, for each column of the image's.
_FILTER_AXES = {"D": "Z", "H": "Y", "W": "X"}
_CONV_DEFAULTS = {"stride": 1, "pad": 0, "dilation": 1}
_SETTING_COLUMNS = sorted(name + axis for name in _CONV_DEFAULTS for axis in ("", "_d", "_h", "_w"))


def read_shapes(path: StrPath) -> list[Shape]:
    """The shapes in a CSV file, in its order."""
    shapes: list[Shape] = []
    for row in read_rows(Path(path), [_GEMM_COLUMNS, _CONV_COLUMNS]):
        is_conv = all(row.has(column) for column in _CONV_COLUMNS)
        shapes.append(conv_shape(row) if is_conv else gemm_shape(row))
    if not shapes:
        raise CkGenError("lists no shape", Location(str(path)))
    return shapes


def gemm_shape(row: CsvRow) -> GemmShape:
    with errors_at(row.location):
        return GemmShape(
            m=row.number("M"),
            n=row.number("N"),
            k=row.number("K"),
            batch=row.number("B", "batch", default=1),
            split_k=row.number("split_k", "KBatch", default=1),
        )


def conv_shape(row: CsvRow) -> ConvShape:
    # Other columns are ignored, but ignoring `padding` would give another convolution.
    for name in row.header.names:
        if re.search("stride|pad|dilat", name) and name not in _SETTING_COLUMNS:
            hint = suggest(name, _SETTING_COLUMNS)
            raise CkGenError(f"unknown column '{name}'{hint}", row.location)
    axes = [axis for axis, window in _FILTER_AXES.items() if row.text(axis, window)] or ["W"]
    with errors_at(row.location):
        return ConvShape(
            n=row.number("N"),
            c=row.number("C"),
            k=row.number("K"),
            groups=row.number("G", "groups", default=1),
            image=[row.number(axis) for axis in axes],
            filter=tuple(row.number(_FILTER_AXES[axis]) for axis in axes),
            **{name: _setting(row, name, axes) for name in _CONV_DEFAULTS},
        )


def _setting(row: CsvRow, name: str, axes: list[str]) -> tuple[int, ...]:
    """A stride, pad or dilation: `2` for all axes, `2x1`, or columns such as `stride_h`."""
    text = row.text(name)
    if re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9})+", text):
        return tuple(map(int, text.split("x")))
    for_all = row.number(name, default=_CONV_DEFAULTS[name])
    return tuple(row.number(f"{name}_{axis}", default=for_all) for axis in axes)
