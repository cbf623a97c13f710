"""The files that a command gets beside its sources."""

import functools
from typing import TYPE_CHECKING

import ck_gen

if TYPE_CHECKING:
    from ck_gen import CompileReport
    from ck_gen.problems.shape import Shape
    from ck_gen.tuning.stored_table import StoredTable


class InputFiles:
    """Each is read once, on first use, so it may be a pipe."""

    def __init__(
        self,
        shape_files: tuple[str, ...] = (),
        tuned: str | None = None,
        report_file: str | None = None,
    ) -> None:
        self.shape_files, self.tuned, self.report_file = shape_files, tuned, report_file

    @property
    def paths(self) -> list[str]:
        return [file for file in (*self.shape_files, self.tuned, self.report_file) if file]

    @property
    def names(self) -> tuple[tuple[str, ...], str | None, str | None]:
        """The arguments that it was made from."""
        return self.shape_files, self.tuned, self.report_file

    @functools.cached_property
    def shapes(self) -> "list[Shape]":
        return ck_gen.read_shapes(self.shape_files) if self.shape_files else []

    @functools.cached_property
    def table(self) -> "StoredTable | None":
        if not self.tuned:
            return None
        from ck_gen.tuning.stored_table import StoredTable

        return StoredTable.read(self.tuned)

    @functools.cached_property
    def report(self) -> "CompileReport | None":
        return ck_gen.CompileReport.read(self.report_file) if self.report_file else None
