"""One instance as a standalone program, for a bug report."""

import re
from collections.abc import Mapping

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.emit import cpp
from ck_gen.emit.library import ready_to_emit
from ck_gen.emit.render import render
from ck_gen.errors import CkGenError, UsageError, suggest
from ck_gen.io.paths import StrPath


def reproducer(
    catalog: Catalog,
    id: str,
    size: str | Mapping[str, int] = "",
    *,
    ck: StrPath | None = None,
    file_name: str = "repro.cpp",
) -> str:
    """C++ that runs one problem against CK's CPU reference and times it."""
    chosen, tree = ready_to_emit(catalog.select(ids=id), ck)
    (entry,) = chosen
    if entry.typed is None:
        raise CkGenError(f"ck-gen doesn't know how to call a {entry.kind}: it has no family")
    call = entry.typed.call()
    return render(
        f"repro/{entry.typed.problem.kind}.cpp",
        instance=cpp.cpp_instance(entry),
        headers=cpp.headers([entry]),
        config=cpp.config_header([chosen.gpu]).partition("#pragma once\n")[2],
        flags=[*base_flags(chosen.gpu), *chosen.context.options],
        llvm_flags=llvm_flags([*tree.llvm_options(), *entry.llvm_options]),
        file_name=file_name,
        program="repro.out" if file_name == "repro" else "repro",
        call=call,
        size=_sizes(call.sizes, size),
    )


def _sizes(defaults: Mapping[str, int], given: str | Mapping[str, int]) -> dict[str, int]:
    if isinstance(given, str):
        given = _parse(given, list(defaults))
    for name, number in given.items():
        if name not in defaults:
            raise UsageError(f"unknown size '{name}'{suggest(name, defaults)}")
        minimum = 0 if name == "pad" else 1
        if not minimum <= number < 2**31:
            raise UsageError(f"the size {name} can't be {number}")
    sizes = {**defaults, **given}
    if "image" in sizes and sizes["image"] + 2 * sizes["pad"] < sizes["filter"]:
        raise UsageError("the filter is larger than the padded image")
    return sizes


def _parse(text: str, names: list[str]) -> dict[str, int]:
    if "M" in names and re.fullmatch(r"\d+([x,]\d+){2,3}", text):
        return dict(zip("MNKB", map(int, re.split("[x,]", text)), strict=False))
    if not re.fullmatch(r"(\w+=\d+(,|$))*", text):
        raise UsageError(f"write a size as {','.join(f'{name}=...' for name in names)}")
    return {name: int(number) for name, number in re.findall(r"(\w+)=(\d+)", text)}
