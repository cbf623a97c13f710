"""A tuned table as its file has it, before its ids are looked up. See docs/formats.md."""

import re
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.errors import CkGenError, Location, errors_at
from ck_gen.io.formats import Format
from ck_gen.io.paths import StrPath
from ck_gen.io.tables import CsvRow, read_rows, row_of
from ck_gen.problems.shape import Shape
from ck_gen.shapes.rows import required_columns, shape_in

FORMAT = Format("ck-gen-tuned", version=3)
_TIME = re.compile(r"[0-9]{1,12}(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")


class StoredRow(NamedTuple):
    cells: CsvRow
    version: int
    gpu: Gpu

    @property
    def id(self) -> str:
        return self.cells.text("id")

    @property
    def compute_units(self) -> int:
        return self.cells.number("cu_num", "compute_units", default=0)

    def time(self, column: str) -> float | None:
        """No lookup needs it, so a cell without one is no error. It may have a decimal comma."""
        text = self.cells.text(column).replace(",", ".")
        return (float(text) or None) if _TIME.fullmatch(text) else None

    def for_parts(self) -> "StoredRow | None":
        """The instance in the columns that start with `f32_`, as a row of its own."""
        cells = {name: self.cells.text(f"f32_{name}") for name in ("id", "instance")}
        return self._replace(cells=row_of(cells, self.cells.location)) if cells["id"] else None

    def shape(self) -> Shape | None:
        """None for a fallback. Its requested split is the row's choice."""
        sizes = {name for columns in required_columns() for name in columns}
        if all(self.cells.text(name) in ("", "*") for name in sizes):
            return None
        return shape_in(self.cells, with_strides=False)


class StoredTable(NamedTuple):
    path: Path
    rows: tuple[StoredRow, ...]

    @classmethod
    def read(cls, path: StrPath) -> "StoredTable":
        """The file is read once, so it may be a pipe."""
        headers = [("arch", *columns, "id") for columns in required_columns()]
        return cls(Path(path), tuple(map(stored_row, read_rows(Path(path), headers))))

    @property
    def gpus(self) -> list[str]:
        if not self.rows:
            raise CkGenError("has no rows", Location(str(self.path)))
        return list(dict.fromkeys(row.gpu.name for row in self.rows))

    @property
    def only_gpu(self) -> str | None:
        first, *others = self.gpus
        return None if others else first

    def rows_for(self, gpu: Gpu) -> list[StoredRow]:
        if rows := [row for row in self.rows if row.gpu == gpu]:
            return rows
        message = f"has rows for {', '.join(self.gpus)}, not {gpu.name}"
        raise CkGenError(message, Location(str(self.path)))


def stored_row(row: CsvRow) -> StoredRow:
    with errors_at(row.location):
        FORMAT.check_version(version := row.number("version", default=1))
        if row.has("splitK"):  # aiter's column of that name holds an exponent
            raise CkGenError("name the column splitK split_k, and give it the number of parts")
        if not row.text("arch"):
            raise CkGenError("arch must name a GPU, but is empty")
        return StoredRow(row, version, find_gpu(row.text("arch")))
