"""The process in which libclang runs: one job a line on standard input, one answer a line out."""

import gc
import json
import os
import resource
import signal
import sys
from pathlib import Path
from typing import Any

from clang import cindex
from typing_extensions import assert_never

from ck_gen.errors import CkGenError, Location
from ck_gen.io.files import replacing, write_atomically
from ck_gen.parse.clang import bindings, lookups, outline
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.registrations import RegistrationReader
from ck_gen.parse.clang.user_instances import UserInstanceReader
from ck_gen.parse.clang.values import ValueReader, ck_type_names
from ck_gen.parse.requests import ParseRequest, pack

MEMORY_LIMIT = 4 * 1024**3


def run(job: ParseRequest, scratch: Path) -> dict[str, Any]:
    if job.text:
        write_atomically(Path(job.main), os.fsencode(job.text))
    arguments = list(job.arguments)
    if job.precompiled and job.task != "precompile":
        # Clang would check the header by time stamps, but our cache has checked it by content.
        arguments += ["-include-pch", job.precompiled, "-Xclang", "-fno-validate-pch"]
    # libclang's "unsaved files" won't do: indexing frees them while the unit still uses them.
    for number, (name, text) in enumerate(job.overlay.items()):
        replacement = scratch / str(number)
        write_atomically(replacement, text.encode("latin-1"))
        arguments += ["-Xclang", "-remap-file", "-Xclang", f"{name};{replacement}"]
    unit = bindings.parse(job.main, arguments, instantiate=job.task == "user_instances")
    return {"result": _result(job, unit), "inputs": _inputs(job, unit)}


def _result(job: ParseRequest, unit: bindings.TranslationUnit) -> Any:
    type_names = job.type_names or ck_type_names(unit)
    operations = OperationReader(ValueReader(type_names, job.ck_include_dirs))
    match job.task:
        case "precompile":
            _save(unit, Path(job.precompiled))
            return type_names
        case "registrations":
            return pack(RegistrationReader(operations, job.device).read(unit))
        case "user_instances":
            return pack(UserInstanceReader(operations).read(unit))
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


def _inputs(job: ParseRequest, unit: bindings.TranslationUnit) -> dict[str, str]:
    """The fingerprints of the files that the result depends on, but for those the job holds."""
    inputs = bindings.fingerprints(unit, job.main)
    for name in job.overlay:
        inputs.pop(os.path.realpath(name), None)
    if job.text:
        inputs.pop(os.path.realpath(job.main), None)
    elif job.task == "user_instances":
        inputs = lookups.candidates(bindings.own_files(unit, job.main), job.arguments) | inputs
    return inputs


def _save(unit: bindings.TranslationUnit, path: Path) -> None:
    with replacing(path) as temporary:
        try:
            unit.save(str(temporary))
        except cindex.TranslationUnitSaveError:
            raise CkGenError(
                "cannot write this file; is the disk full?", Location(str(path))
            ) from None


def serve(scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if ceiling == resource.RLIM_INFINITY or ceiling > MEMORY_LIMIT:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, ceiling))
    for line in sys.stdin:
        job = ParseRequest(*json.loads(line))
        try:
            answer = run(job, Path(scratch))
        except CkGenError as error:
            where = error.location
            if where is None or (where.file == job.main and job.text):
                # A line of a generated source would mean nothing to the user.
                where = Location(job.subject)
            answer = {"error": error.message, "location": where}
        print(json.dumps(answer), flush=True)
        # Cursors form cycles, which would keep each unit in memory.
        gc.collect()
