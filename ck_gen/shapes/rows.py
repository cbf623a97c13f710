"""A shape as a row of a table, whatever its kind."""

from typing import Any

from ck_gen.errors import CkGenError, errors_at
from ck_gen.io.tables import CsvRow
from ck_gen.problems.kinds import all_kinds, kind_of
from ck_gen.problems.shape import Shape


def required_columns() -> list[tuple[str, ...]]:
    """A table needs all of one of these."""
    return list(dict.fromkeys(kind.shape.required_columns for kind in all_kinds()))


def size_columns() -> list[str]:
    return list(dict.fromkeys(name for kind in all_kinds() for name in kind.shape.columns))


def class_of(row: CsvRow) -> type[Shape]:
    with errors_at(row.location):
        op = row.text("op").lower() or _implied_op(row)
        try:
            return kind_of(op).shape
        except CkGenError as error:
            raise CkGenError(f"{error.message} (if that column is your own, rename it)") from None


def shape_in(row: CsvRow, *, with_strides: bool = True, **keywords: Any) -> Shape:
    """`keywords` are fields that every shape has, such as `dtype`."""
    shape = class_of(row)
    with errors_at(row.location):
        if shape.op == "gemm":
            _refuse_groups(row)
        if not with_strides:
            row = row.without(*shape.stride_columns)
        return shape.from_row(row, **keywords)


def _refuse_groups(row: CsvRow) -> None:
    """Such a row would get a plain GEMM, though it surely asks for a grouped one."""
    for name in ("groups", "num_groups", "experts"):
        if row.text(name) not in ("", "0", "1"):
            raise CkGenError(
                f"a GEMM has no {name}; name that column m_groups, n_groups or k_groups after the "
                "size that its groups divide, or B for a batch"
            )


def _implied_op(row: CsvRow) -> str:
    """That of the kind that a column tells, or whose required columns the row fills most of."""
    for kind in all_kinds():
        if row.text(*kind.shape.telling_columns):
            return kind.op
    shapes = [
        kind.shape
        for kind in all_kinds()
        if not kind.shape.needs_op_column and all(map(row.has, kind.shape.required_columns))
    ]
    if not shapes:
        raise CkGenError("this row needs an op")

    def filled(shape: type[Shape]) -> tuple[int, int]:
        cells = [row.text(name) for name in shape.required_columns]
        return sum(map(bool, cells)), len(cells)

    return max(shapes, key=filled).op
