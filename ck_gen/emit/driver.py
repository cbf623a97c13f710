"""The program that runs an instance against a plain reference: for `verify`, and for `repro`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.emit import cpp
from ck_gen.emit.library_plan import ready_to_emit
from ck_gen.emit.render import render
from ck_gen.emit.safeguards import Safeguards
from ck_gen.emit.sizes import driver_argument, shape_for
from ck_gen.errors import CkGenError, Location
from ck_gen.families.shared.family import Family
from ck_gen.io.files import read_bytes, write_atomically
from ck_gen.io.paths import StrPath

FACTORY = "ck_gen_make_instance"
"""The symbol through which a driver gets its instance."""


def callable_kernel(entry: Entry) -> Family:
    if entry.typed is None:
        raise CkGenError(f"ck-gen doesn't know how to call a {entry.kind}: it has no family")
    return entry.typed


def driver_source(entry: Entry, gpu: Gpu) -> str:
    """It names only the instance's interface, so many instances share one compilation of it."""
    operation = entry.instance.operation
    type_headers = [header for header in cpp.headers([entry]) if header != operation.header]
    return _program(
        "driver/verify.cpp",
        callable_kernel(entry),
        gpu,
        headers=[operation.interface.header, *type_headers],
        interface=cpp.cpp_interface(entry),
        factory=FACTORY,
        can_measure=True,
    )


def reproducer(
    catalog: Catalog,
    id: str,
    size: str | Mapping[str, int] = "",
    *,
    ck: StrPath | None = None,
    file_name: str = "repro.cpp",
    epilogue_state: Sequence[float] = (),
) -> str:
    """C++ that runs one problem against a plain reference and times it.

    It has no guard, so it can show what CK's own check lets through.
    """
    chosen, tree = ready_to_emit(catalog.select(ids=catalog[id].id), ck)
    (entry,) = chosen
    kernel = callable_kernel(entry)
    return _program(
        "driver/repro.cpp",
        kernel,
        chosen.gpu,
        problem=driver_argument(shape_for(kernel, size), epilogue_state),
        instance=cpp.cpp_instance(entry),
        headers=cpp.headers([entry]),
        mended="".join(Safeguards(tree, [chosen.gpu], "", "").pipelines(entry).values()),
        config=cpp.config_header(tree, [chosen.gpu]).partition("#pragma once\n")[2],
        flags=[*base_flags(chosen.gpu), *chosen.context.options],
        llvm_flags=llvm_flags([*common_options(tree, [chosen.gpu]).llvm, *entry.llvm_options]),
        file_name=file_name,
        program="repro.out" if file_name == "repro" else "repro",
    )


def save_reproducer(text: str, file: Path) -> None:
    """It replaces only an earlier reproducer, which has the same first line."""
    content = text.encode(errors="surrogateescape")
    earlier = read_bytes(file) if file.is_file() else b""
    if earlier and earlier.splitlines()[0] != content.splitlines()[0]:
        raise CkGenError("is no reproducer, so repro won't replace it", Location(str(file)))
    write_atomically(file, content)


def _program(template: str, kernel: Family, gpu: Gpu, **context: object) -> str:
    return render(template, call=kernel.call(), kind=kernel.problem.kind, gpu=gpu, **context)
