"""List the tables in CK's instance headers, and instantiate them with arguments of our choice."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck.ck_build import library_sources
from ck_gen.errors import Location
from ck_gen.model import Found, Value, from_json
from ck_gen.parse.outlines import read_device_macros
from ck_gen.parse.session import Session
from ck_gen.parse.unit_reader import UnitReader
from ck_gen.parse.units import Unit, kernel_headers, library_header, plan
from ck_gen.spelling import include_name, spell

_REGISTRATION = "add_device_operation_instances(list, {table}<{arguments}>{{}});"


class Table(NamedTuple):
    name: str
    header: str
    lines: tuple[int, int]
    open_parameters: tuple[tuple[str, str], ...]
    """The name and the type of each parameter that has no default."""

    def holds(self, row: Location) -> bool:
        first, last = self.lines
        return row.file == self.header and first <= row.line <= last


def list_tables(session: Session, folders: Sequence[str], kernels: Iterable[str]) -> list[Table]:
    """The tables in those headers of these folders' sources that use one of these kernels."""
    sources = library_sources(session.tree, session.gpu, folders, session.inputs).to_read
    includes = {include for unit in plan(session, sources) for include in unit.includes}
    wanted = set(map(include_name, kernels))
    headers = set()
    for include in includes:
        header = library_header(session, include)
        if header and wanted.intersection(kernel_headers(session, [include])):
            headers.add(header)
    units = [_unit(session, header, []) for header in sorted(headers)]
    results = UnitReader(session, "tables").read(units)
    return [Table(*from_json(table)) for result in results for table in result]


def instantiate(session: Session, calls: Iterable[tuple[Table, Sequence[Value]]]) -> list[Found]:
    """The rows of each table with its arguments, as the GPU's device pass sees them."""

    def header_of(call: tuple[Table, Sequence[Value]]) -> str:
        table, _ = call
        return table.header

    units = []
    for header, group in itertools.groupby(calls, header_of):
        statements = [
            _REGISTRATION.format(table=table.name, arguments=", ".join(map(spell, values)))
            for table, values in group
        ]
        function = "namespace ck::tensor_operation::device::instance { void sweep(int& list) {"
        units.append(_unit(session, Path(header), [function, *statements, "}}"]))
    return [row for result in UnitReader(session).read(units) for row in session.found(result)]


def _unit(session: Session, header: Path, lines: list[str]) -> Unit:
    macros = [f"#define {macro} 1" for macro in read_device_macros(session)]
    script = "\n".join([*macros, f"#include {include_name(header)}", *lines, ""])
    return Unit((header,), kernel_headers(session, [include_name(header)]), script=script)
