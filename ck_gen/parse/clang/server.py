"""The process in which libclang runs: one job a line on standard input, one answer a line out."""

import gc
import json
import resource
import sys
import traceback
from pathlib import Path
from typing import Any

from clang import cindex
from typing_extensions import assert_never

from ck_gen.errors import CkGenError, Location
from ck_gen.io.digests import digest, fingerprint
from ck_gen.io.files import as_bytes, replacing, write_atomically
from ck_gen.io.includes import SearchPath
from ck_gen.io.inputs import Dependencies
from ck_gen.parse.clang import bindings, outline
from ck_gen.parse.clang.conditions import Conditions
from ck_gen.parse.clang.diagnostics import Fault, faults_in
from ck_gen.parse.clang.exported import exported_functions
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.registrations import RegistrationReader
from ck_gen.parse.clang.user_instances import UserInstanceReader
from ck_gen.parse.clang.values import ValueReader, ck_type_names
from ck_gen.parse.requests import ParseRequest, pack, unpack

MEMORY_LIMIT = 4 * 1024**3


def run(job: ParseRequest) -> dict[str, Any]:
    unit = _parse(job)
    contents = bindings.contents(unit, job.main)
    try:
        result = _result(job, unit, faults_in(unit, job, contents))
    except CkGenError as error:
        if job.task != "first_error":
            raise
        result = str(error)
    return {"result": result, "inputs": _inputs(job, contents)}


def _parse(job: ParseRequest) -> bindings.TranslationUnit:
    if job.text:
        write_atomically(Path(job.main), as_bytes(job.text))
    arguments = list(job.arguments)
    for number, (name, text) in enumerate(job.overlay.items()):
        replacement = Path(f"overlay_{number}").absolute()
        write_atomically(replacement, text.encode("latin-1"))
        arguments += ["-Xclang", "-remap-file", "-Xclang", f"{name};{replacement}"]
    instantiate = job.is_users or job.task == "user_instances"
    if job.inherited:
        return bindings.parse_after(job.precompiled, job.main, arguments, instantiate=instantiate)
    return bindings.parse(job.main, arguments, instantiate=instantiate)


def _result(job: ParseRequest, unit: bindings.TranslationUnit, faults: list[Fault]) -> Any:
    # The headers after a precompiled one may be the first to declare CK's types.
    type_names = job.inherited.get("type_names", {}) | ck_type_names(unit)
    operations = OperationReader(ValueReader(type_names, job.ck_include_dirs))
    match job.task:
        case "precompile":
            _save(unit, Path(job.precompiled))
            found = UserInstanceReader(operations).read(unit) if job.is_users else []
            return {"type_names": type_names, "faults": faults, "found": pack(found)}
        case "first_error":
            return ""
        case "registrations":
            return pack(RegistrationReader(operations, Conditions(job.device, faults)).read(unit))
        case "exported":
            return exported_functions(unit, operations, faults)
        case "user_instances":
            if not job.inherited:
                return pack(UserInstanceReader(operations).read(unit))
            earlier = list(unpack(job.inherited["found"], {}))
            return pack([*earlier, *UserInstanceReader(operations, earlier).read(unit)])
        case "tables":
            return outline.tables(unit, job.subject, operations)
        case "declarations":
            return outline.operations(unit, job.subject, operations)
        case "grids":
            return {"types": type_names, "templates": outline.grids(unit, operations.values)}
        case "names":
            return outline.names_in_ck(unit)
        case _:
            assert_never(job.task)


def _inputs(job: ParseRequest, contents: dict[str, bytes]) -> Dependencies:
    """What the parser read or looked for, but for the files that the job itself holds."""
    search = SearchPath(job.arguments)
    unread = search.looked_up(contents).difference(contents)
    inputs = {path: fingerprint(path) for path in (*unread, *search.absent)}
    inputs |= {path: digest(content) for path, content in contents.items()}
    held = {*job.overlay, job.main} if job.text else set(job.overlay)
    return {path: state for path, state in inputs.items() if path not in held}


def _save(unit: bindings.TranslationUnit, path: Path) -> None:
    with replacing(path) as temporary:
        try:
            unit.save(str(temporary))
        except cindex.TranslationUnitSaveError:
            raise CkGenError(
                "cannot write this file; is the disk full?", Location(str(path))
            ) from None


def _answer(job: ParseRequest) -> dict[str, Any]:
    where = Location(job.subject)
    try:
        return run(job)
    except CkGenError as error:
        message = error.message
        # A line of a generated source would mean nothing to the user.
        if error.location and not (error.location.file == job.main and job.text):
            where = error.location
    except MemoryError:
        message = f"reading this takes more than the limit of {MEMORY_LIMIT >> 30} GB"
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        message = f"a bug in ck-gen: {error!r} at {Path(frame.filename).name}:{frame.lineno}"
    return {"error": message, "location": where}


def serve() -> None:
    """The working folder is this worker's own."""
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if ceiling == resource.RLIM_INFINITY or ceiling > MEMORY_LIMIT:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, ceiling))
    for line in sys.stdin:
        print(json.dumps(_answer(ParseRequest(*json.loads(line)))), flush=True)
        # Cursors form cycles, which would keep each unit in memory.
        gc.collect()
