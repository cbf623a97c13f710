"""The functions that CK's sources export, with what each registers on which device."""

import re
from collections.abc import Sequence
from typing import Any

from ck_gen.errors import CkGenError
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind
from ck_gen.parse.clang.conditions import Conditions
from ck_gen.parse.clang.diagnostics import Fault
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.registrations import RegistrationReader
from ck_gen.parse.requests import ANY_OTHER_DEVICE, pack

_NAMESPACE_OF_A_SOURCE = re.compile(r"::source_[0-9a-f]{32}")  # see units.py


def exported_functions(
    unit: bindings.TranslationUnit, operations: OperationReader, faults: Sequence[Fault]
) -> list[dict[str, Any]]:
    reader = RegistrationReader(operations, Conditions(ANY_OTHER_DEVICE, faults))
    return [
        _read(function, operations, faults)
        for function in reader.functions(unit)
        if bindings.is_exported(function)
    ]


def _read(function: Cursor, operations: OperationReader, faults: Sequence[Fault]) -> dict[str, Any]:
    """It is read once for each device that its conditions name, and once for all others."""
    reached: dict[str, list[bool]] = {}
    called = set()
    devices = {ANY_OTHER_DEVICE}
    while pending := devices - reached.keys():
        conditions = Conditions(pending.pop(), faults)
        reader = RegistrationReader(operations, conditions)
        rows = reader.read_function(function)
        reached[conditions.device] = [not row.rejection for row in rows]
        called |= {_signature(callee, operations)[:2] for callee in reader.called_elsewhere}
        devices |= conditions.names_seen
    name, interface, includes = _signature(function, operations)
    return {
        "name": name,
        "interface": interface,
        "includes": includes,
        "rows": pack(rows),
        "reached": reached,
        "calls": sorted(called),
    }


def _signature(function: Cursor, operations: OperationReader) -> tuple[str, str, list[str]]:
    """The name, and the `T` of its `vector<unique_ptr<T>>&` with that type's headers."""
    name = _NAMESPACE_OF_A_SOURCE.sub("", str(operations.values.name(function).value))
    if function.kind == CursorKind.FUNCTION_TEMPLATE:
        name = name.removesuffix("_shard")  # CK's build generates the function that calls them all
    parameters = [part for part in bindings.children(function) if part.kind == CursorKind.PARM_DECL]
    if len(parameters) != 1 or "unique_ptr<" not in parameters[0].type.get_canonical().spelling:
        raise CkGenError(
            f"{name} doesn't take just a list of instances", bindings.location(function)
        )
    pointer = parameters[0].type.get_canonical().get_pointee().get_template_argument_type(0)
    interface = operations.values.read(pointer.get_template_argument_type(0).get_canonical())
    return name, str(interface.value), sorted(interface.includes)
