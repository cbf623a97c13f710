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

from ck_gen.errors import CkGenError, Location
from ck_gen.io.files import replacing, write_atomically
from ck_gen.parse.clang import bindings, lookups, outline
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.registrations import RegistrationReader
from ck_gen.parse.clang.user_instances import MentionReader
from ck_gen.parse.clang.values import ValueReader, ck_type_names
from ck_gen.parse.requests import ParseRequest, pack

MEMORY_LIMIT = 4 << 30


def run(job: ParseRequest, scratch: Path) -> dict[str, Any]:
    arguments = list(job.arguments)
    if job.precompiled and job.task != "precompile":
        # Our cache goes by content. Clang's own check goes by time stamp.
        arguments += ["-include-pch", job.precompiled, "-Xclang", "-fno-validate-pch"]
    if job.text:
        write_atomically(Path(job.main), os.fsencode(job.text))
    # Not as unsaved files: the indexing entry point frees those while the unit still uses them.
    for number, (name, text) in enumerate(job.overlay.items()):
        write_atomically(scratch / str(number), text.encode("latin-1"))
        arguments += ["-Xclang", "-remap-file", "-Xclang", f"{name};{scratch / str(number)}"]
    unit = bindings.parse(job.main, arguments, instantiate=job.task == "mentions")
    type_names = job.type_names or ck_type_names(unit)
    operations = OperationReader(ValueReader(type_names, job.ck_include_dirs))
    result: Any
    match job.task:
        case "precompile":
            _save(unit, Path(job.precompiled))
            result = type_names
        case "registrations":
            result = pack(RegistrationReader(operations, job.device).read(unit))
        case "mentions":
            result = pack(MentionReader(operations).read(unit))
        case "tables":
            result = outline.tables(unit, job.subject, operations)
        case "declarations":
            result = outline.operations(unit, job.subject, operations)
        case "grids":
            result = {"types": type_names, "templates": outline.grids(unit, operations.values)}
        case "names":
            result = outline.names_in_ck(unit)
    ours = {os.path.realpath(name) for name in (*job.overlay, job.text and job.main)}
    inputs = {
        name: d for name, d in bindings.fingerprints(unit, job.main).items() if name not in ours
    }
    if job.task == "mentions" and not job.text:
        inputs = lookups.candidates(bindings.own_files(unit, job.main), arguments) | inputs
    return {"result": result, "inputs": inputs}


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
                where = Location(job.subject)  # a place in text of our own would help nobody
            answer = {"error": error.message, "location": where}
        print(json.dumps(answer), flush=True)
        gc.collect()  # cursors form cycles, which would keep each unit's memory
