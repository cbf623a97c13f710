"""The launcher's sources that are the same for every library of one name."""

import functools
import re
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.emit.render import render
from ck_gen.emit.translate import cycles_in_cpp
from ck_gen.families.shared.abilities import MOST_DS
from ck_gen.problems.cost import MOST_PARTS
from ck_gen.problems.kinds import ProblemKind, all_kinds, kind_of

_MOST_NUMBERS = 8


class CppLaunch(NamedTuple):
    """How an instance's source hands it a call."""

    kind: str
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
    """By file name. Each includes the one before it."""
    context = context_of(name, kinds) | {
        "cycles": cycles_in_cpp(),
        "most_ds": MOST_DS,
        "most_numbers": _MOST_NUMBERS,
    }
    files = "launch.h", "launcher.hpp", "calls.hpp"
    return {file: render(f"launcher/{file}", **context) for file in files}


def launcher_source(name: str, kinds: tuple[ProblemKind, ...] = ()) -> str:
    return render("launcher/launcher.cpp", **context_of(name, kinds), most_parts=MOST_PARTS)


def exports(name: str) -> str:
    """The linker's version script for the shared library."""
    return render("launcher/exports.map", **context_of(name))


def cpp_launch(entry: Entry) -> CppLaunch | None:
    if not (entry.launch and entry.signature):
        return None
    arguments, operations, counts, *_ = entry.launch
    kind = kind_of(entry.signature.op).name
    own = f"launcher::{kind}::Arguments<{', '.join(map(str, counts))}>"
    return CppLaunch(kind, re.sub(r"\b(?=[A-Za-z])", "it.", arguments), (own, *operations))
