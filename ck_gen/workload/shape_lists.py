"""Read the files that list problem sizes. See docs/workloads.md."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs

from ck_gen.ck.names import problem_layout, problem_types
from ck_gen.errors import CkGenError, Location, counted, errors_at, suggest
from ck_gen.families.shared.shapes import LEADING_DIMENSIONS, ConvShape, GemmShape, Shape, merged
from ck_gen.io.paths import StrPath, as_list
from ck_gen.io.tables import MOST_TITLE_LINES, CsvRow, has_header, rows_in
from ck_gen.io.text import read_lines
from ck_gen.workload.logs import shapes_in_log
from ck_gen.workload.skipped import Skipped

_GEMM_COLUMNS = ("M", "N", "K")
_CONV_COLUMNS = ("N", "C", "K", "W", "X")
# The column of the filter's size, for each column of the image's.
_FILTER_AXES = {"D": "Z", "H": "Y", "W": "X"}
_CONV_DEFAULTS = {"stride": 1, "pad": 0, "dilation": 1}
_SETTING_COLUMNS = sorted(name + axis for name in _CONV_DEFAULTS for axis in ("", "_d", "_h", "_w"))
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum|average|mean", re.IGNORECASE)
_NO_GAPS = ("", "0", "-1")  # as benchmarks write it
GEMM_CELLS = ("M", "N", "K", "B", "split_k")
CONV_CELLS = ("G", "C", *_FILTER_AXES, *_FILTER_AXES.values(), *_CONV_DEFAULTS)
"""The columns that a table gains if it holds a convolution."""

log = logging.getLogger(__name__)


def read_shapes(path: StrPath | Iterable[StrPath]) -> list[Shape]:
    """The shapes in tables and logs, in their order."""
    return [shape for name in as_list(path) for shape in _read_file(Path(name))]


def overridden(shapes: list[Shape], dtypes: str | None, layouts: str | None) -> list[Shape]:
    """A shape loses its own type or layout unless these lists, where given, have it."""
    types = [problem_types(name) for name in dtypes.split(",")] if dtypes else []
    orders = [problem_layout(name) for name in layouts.split(",")] if layouts else []

    def kept(own: str, wanted: list[str]) -> str:
        return own if not wanted or any(f"{own}/".startswith(f"{w}/") for w in wanted) else ""

    def override(shape: Shape) -> Shape:
        layout = kept(shape.layout, orders)
        strides: Any = {} if layout == shape.layout else dict.fromkeys(shape.strides)
        return attrs.evolve(shape, dtype=kept(shape.dtype, types), layout=layout, **strides)

    result = list(map(override, shapes))
    pairs = zip(shapes, result, strict=True)
    if count := sum((old.dtype, old.layout) != (new.dtype, new.layout) for old, new in pairs):
        log.warning(
            "--dtype or --layout overrides the type or layout of %s", counted(count, "shape")
        )
    return result


def _read_file(path: Path) -> list[Shape]:
    rest = read_lines(path)
    first_lines = list(itertools.islice(rest, MOST_TITLE_LINES))
    lines, skipped = itertools.chain(first_lines, rest), Skipped()
    is_table = _is_table(first_lines, path)
    if is_table:
        shapes = list(_in_table(lines, path, skipped))
    else:
        shapes = merged(shapes_in_log(lines, path, skipped))
    skipped.report("line")
    if shapes:
        return shapes
    if is_table or skipped:
        raise CkGenError("lists no shape", Location(str(path)))
    raise CkGenError(
        "found no header row with the columns M, N, K; or N, C, K, W, X; and no line of "
        "MIOpenDriver, hipblaslt-bench, rocblas-bench or TunableOp",
        Location(str(path)),
    )


def _is_table(first_lines: list[str], path: Path) -> bool:
    """The BLAS benchmarks answer each command with a table, whose m and n are column-major."""
    if has_header(first_lines, [(*_GEMM_COLUMNS, "transB")]):
        if any(shapes_in_log(first_lines, path, Skipped())):
            return False
        log.warning("%s: transA and transB are ignored, and M and N are taken as row-major", path)
    return has_header(first_lines, [_GEMM_COLUMNS, _CONV_COLUMNS])


def _in_table(lines: Iterator[str], path: Path, skipped: Skipped) -> Iterator[Shape]:
    for row in rows_in(lines, [_GEMM_COLUMNS, _CONV_COLUMNS], path):
        if any(_TOTAL.fullmatch(cell.strip()) for cell in row.cells[:2]):
            skipped.add("a total", row.location)
            continue
        if not (calls := row.number("calls", default=1)):
            skipped.add("it has no calls", row.location)
            continue
        dtype, output = row.text("dtype", "q_dtype_w"), row.text("outdtype")
        if dtype and output and "/" not in dtype:
            dtype = f"{dtype}/{dtype}/{output}"
        with errors_at(row.location):
            yield attrs.evolve(shape_in(row), dtype=dtype, layout=row.text("layout"), calls=calls)


def shape_in(row: CsvRow, *, with_strides: bool = True) -> Shape:
    """In a table that has the columns of both kinds, a convolution is a row that fills its own."""
    if all(row.has(column) for column in _CONV_COLUMNS) and (
        row.text("C", "W", "X") or not row.text("M")
    ):
        return conv_shape(row)
    # Those of a BLAS benchmark's table belong to column-major matrices.
    names = LEADING_DIMENSIONS if with_strides and not row.has("transB") else ()
    strides: Any = {name: row.number(name) for name in names if row.text(name) not in _NO_GAPS}
    with errors_at(row.location):
        return GemmShape(
            m=row.number("M"),
            n=row.number("N"),
            k=row.number("K"),
            batch=row.number("B", "batch", "batch_size", "batch_count", default=1),
            split_k=row.number("split_k", "KBatch") if row.text("split_k", "KBatch") else None,
            **strides,
        )


def shape_cells(shape: Shape) -> dict[str, object]:
    """By column, what `shape_in` reads back."""
    if isinstance(shape, GemmShape):
        return shape.columns() | {"split_k": shape.asked_split_k or ""}
    cells = shape.columns()
    del cells["image"], cells["filter"]
    for axis, size, window in zip(
        reversed(_FILTER_AXES), shape.image[::-1], shape.filter[::-1], strict=False
    ):
        cells |= {axis: size, _FILTER_AXES[axis]: window}
    return cells


def conv_shape(row: CsvRow) -> ConvShape:
    # Other columns are ignored, but ignoring `padding` would give another convolution.
    for name in row.header.names:
        if re.search("stride|pad|dilat", name) and name not in _SETTING_COLUMNS:
            hint = suggest(name, _SETTING_COLUMNS if "_" in name else _CONV_DEFAULTS)
            raise CkGenError(f"unknown column '{name}'{hint}", row.location)
    axes = [axis for axis, window in _FILTER_AXES.items() if row.text(axis, window)] or ["W"]
    with errors_at(row.location):
        return ConvShape(
            n=row.number("N"),
            c=row.number("C"),
            k=row.number("K"),
            groups=row.number("G", "groups", "group", "group_count", default=1),
            image=[row.number(axis) for axis in axes],
            filter=tuple(row.number(_FILTER_AXES[axis]) for axis in axes),
            stride=_setting(row, "stride", axes),
            pad=_setting(row, "pad", axes),
            dilation=_setting(row, "dilation", axes),
        )


def _setting(row: CsvRow, name: str, axes: list[str]) -> tuple[int, ...]:
    """A stride, pad or dilation: `2` for all axes, `2x1`, or columns such as `stride_h`."""
    text = row.text(name)
    if re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9})+", text):
        return tuple(map(int, text.split("x")))
    for_all = row.number(name, default=_CONV_DEFAULTS[name])
    return tuple(row.number(f"{name}_{axis}", default=for_all) for axis in axes)
