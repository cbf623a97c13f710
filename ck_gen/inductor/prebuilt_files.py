"""The files with which Inductor's source calls a prebuilt op, and no longer compiles it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from ck_gen.catalog import manifest
from ck_gen.catalog.entry import Entry
from ck_gen.ck.names import PIPELINES, SCHEDULERS
from ck_gen.compile.assembly import as_assembly
from ck_gen.emit import cpp
from ck_gen.emit.launcher import launcher_headers
from ck_gen.emit.patches.for_inductor import NAMESPACE
from ck_gen.emit.render import render
from ck_gen.inductor.forms import INDUCTORS_EPILOGUES
from ck_gen.inductor.prebuilt import Prebuilt
from ck_gen.inductor.targets import CONV
from ck_gen.io.files import as_bytes, read_bytes
from ck_gen.run.verdicts import VerifyReport

_CK_HEADER = re.compile(r"(library/)?include/ck/.*\.hpp")
# Inductor's source needs these as CK has them, and they are quick to read.
_STILL_READ = {
    *("tensor_layout.hpp", "gemm_specialization.hpp", "convolution_forward_specialization.hpp"),
    *("convolution_parameter.hpp", "numeric.hpp", "algorithm.hpp", "literals.hpp"),
}
_PARAMETER_TYPES = {"type": "class", "int": "long", "bool": "bool", "enum": "auto"}


class _Op(NamedTuple):
    name: str
    template: str
    arguments: list[str]
    is_convolution: bool
    function: str
    object_name: str


def with_prebuilt(package: Mapping[str, bytes], prebuilt: Prebuilt) -> dict[str, bytes]:
    """The package's files, in which CK's headers are empty for a source that can use the ops."""
    skipped = {
        path: b"#ifndef CK4INDUCTOR_PREBUILT // Added by ck-gen.\n%s\n#endif\n" % text
        for path, text in package.items()
        if _CK_HEADER.fullmatch(path) and Path(path).name not in _STILL_READ
    }
    first = "include/ck/ck.hpp"
    skipped[first] = f'#include "{NAMESPACE}/prebuilt.hpp"\n'.encode() + skipped[first]
    texts = {
        f"include/{NAMESPACE}/prebuilt.hpp": _header(prebuilt),
        f"include/{NAMESPACE}/launch.h": launcher_headers(NAMESPACE)["launch.h"],
        **{f"include/{NAMESPACE}/{name}": text for name, text in _objects(prebuilt).items()},
        "data/prebuilt.json": manifest.dumps(prebuilt.catalog),
        **{f"data/verified.{r.arch}.json": _of_the_right(r).to_json() for r in prebuilt.reports},
    }
    return {**package, **skipped, **{path: as_bytes(text) for path, text in texts.items()}}


def _of_the_right(report: VerifyReport) -> VerifyReport:
    """The cause of a failure may hold paths of the machine that built the wheel."""
    right = tuple(result for result in report.results if result.status == "right")
    return attrs.evolve(report, results=right).without_times()


def _header(prebuilt: Prebuilt) -> str:
    operations = {entry.instance.operation for entry in prebuilt.catalog}
    return render(
        "inductor/prebuilt/header.hpp",
        toolchain=prebuilt.toolchain,
        fp8=prebuilt.catalog.gpu.fp8,
        schedulers=SCHEDULERS.names,
        pipelines=PIPELINES.names,
        templates={
            each.short_name: [_PARAMETER_TYPES[parameter.kind] for parameter in each.parameters]
            for each in sorted(operations, key=lambda each: each.name)
        },
        ops=[_op(entry, prebuilt) for entry in prebuilt.catalog],
    )


def _op(entry: Entry, prebuilt: Prebuilt) -> _Op:
    """Its type is that of the compiled instance, so Inductor can get no other kernel for it."""
    values = (value for _, value in cpp.cpp_instance(entry).arguments)
    return _Op(
        name=entry.name,
        template=entry.instance.operation.short_name,
        arguments=[INDUCTORS_EPILOGUES.get(value, value) for value in values],
        is_convolution=entry.family == CONV.family.family,
        function=_function(entry, prebuilt),
        object_name=_object_name(_object_file(entry, prebuilt)),
    )


def _objects(prebuilt: Prebuilt) -> dict[str, str]:
    functions = defaultdict(list)
    for entry in prebuilt.catalog:
        functions[_object_file(entry, prebuilt)].append(_function(entry, prebuilt))
    return {_object_name(f): as_assembly(read_bytes(f), names) for f, names in functions.items()}


def _function(entry: Entry, prebuilt: Prebuilt) -> str:
    return f"launch_{entry.id}{prebuilt.built[entry.id].suffix}"


def _object_file(entry: Entry, prebuilt: Prebuilt) -> Path:
    file = prebuilt.built[entry.id].object_file
    assert file is not None  # it has run
    return file


def _object_name(file: Path) -> str:
    return f"objects/{file.stem}.s"
