"""The program that runs an instance against a plain reference: for `verify`, and for `repro`."""

from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.emit import cpp
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import render
from ck_gen.errors import CkGenError
from ck_gen.families.shared.family import Family
from ck_gen.problems.kinds import kind_of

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


def reproducer_source(plan: LibraryPlan, entry: Entry, problem: str, file_name: str) -> str:
    tree, (gpu,), ours = plan.tree, plan.gpus, cpp.own_headers([entry])
    return _program(
        "driver/repro.cpp",
        callable_kernel(entry),
        gpu,
        problem=problem,
        instance=cpp.cpp_instance(entry),
        headers=[header for header in cpp.headers([entry]) if header not in ours],
        own_types="".join(text.replace("#pragma once\n", "") for text in ours.values()),
        mended="".join(plan.safeguards(plan.gpus).pipelines(entry).values()),
        config=cpp.config_header(tree, [gpu]).partition("#pragma once\n")[2],
        flags=[*base_flags(gpu), *plan.whole.context.options],
        llvm_flags=llvm_flags([*common_options(tree, [gpu]).llvm, *entry.llvm_options]),
        file_name=file_name,
        program="repro.out" if file_name == "repro" else "repro",
    )


def _program(template: str, kernel: Family, gpu: Gpu, **context: object) -> str:
    return render(template, call=kernel.call(), kind=kind_of(kernel.op).name, gpu=gpu, **context)
