"""The launcher's sources that are the same for every library of one name."""

import functools
import re
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.emit.render import render
from ck_gen.emit.translate import cycles_in_cpp, literal
from ck_gen.families.shared.abilities import MOST_DS
from ck_gen.io.paths import TEMPLATES
from ck_gen.problems.cost import MOST_PARTS
from ck_gen.problems.kinds import ProblemKind, all_kinds, kind_of

_MOST_NUMBERS = 8


class CppLaunch(NamedTuple):
    """How an instance's source hands it a call."""

    kind: str
    maker: str
    arguments: str
    types: tuple[str, ...]
    """The template arguments of `launcher::launch`."""


def namespace_of(name: str) -> str:
    return name.replace("-", "_")


def context_of(name: str, kinds: tuple[ProblemKind, ...] = ()) -> dict[str, object]:
    """What each of the launcher's templates needs."""
    return {"name": name, "ns": namespace_of(name), "kinds": kinds or all_kinds()}


@functools.cache
def launcher_headers(name: str, kinds: tuple[ProblemKind, ...] = ()) -> dict[str, str]:
    """By file name. Each includes one that comes before it."""
    context = context_of(name, kinds) | {
        "cycles": cycles_in_cpp(),
        "most_ds": MOST_DS,
        "most_numbers": _MOST_NUMBERS,
    }
    files = "launch.h", "launcher.hpp", "calls.hpp"
    common = {file: render(f"launcher/{file}", **context) for file in files}
    return common | {
        header: render(f"problems/{kind.name}/kernels.hpp", **context)
        for kind in kinds or all_kinds()
        if (header := calls_header(kind)) not in common
    }


@functools.cache
def calls_header(kind: ProblemKind) -> str:
    """A kind that runs kernels of ours around CK's has a header that no other instance parses."""
    has_kernels = (TEMPLATES / "problems" / kind.name / "kernels.hpp.j2").exists()
    return f"{kind.name}.hpp" if has_kernels else "calls.hpp"


def launcher_source(name: str, kinds: tuple[ProblemKind, ...] = ()) -> str:
    return render("launcher/launcher.cpp", **context_of(name, kinds), most_parts=MOST_PARTS)


def exports(name: str) -> str:
    """The linker's version script for the shared library."""
    return render("launcher/exports.map", **context_of(name))


def cpp_launch(entry: Entry) -> CppLaunch | None:
    if not (entry.launch and entry.signature):
        return None
    launch, kind = entry.launch, kind_of(entry.signature.op).name
    own = f"launcher::{kind}::Arguments<{', '.join(map(_parameter, launch.parameters))}>"
    arguments = re.sub(r"\b(?=[A-Za-z])", "it.", launch.arguments)
    return CppLaunch(kind, launch.maker, arguments, (own, *launch.operations))


def _parameter(value: object) -> str:
    """A number, or a named tuple of `ck_gen.limits`."""
    name = f"limits::{type(value).__name__}" if isinstance(value, tuple) else ""
    return name + literal(value)
