"""The C++ text of instances, shared by every emitter."""

import functools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import OWN_EPILOGUE_HEADER, TYPE_TEXT
from ck_gen.ck.tree import CkTree
from ck_gen.emit.launcher import cpp_launch
from ck_gen.emit.patches.newer_clang import for_newer_clang
from ck_gen.emit.render import render
from ck_gen.emit.safeguards import Safeguards
from ck_gen.emit.speedups import NO_SPEEDUPS, Speedups
from ck_gen.errors import CkGenError
from ck_gen.io.digests import digest_of
from ck_gen.io.paths import OWN_INCLUDES
from ck_gen.io.text import read_text
from ck_gen.spelling import spell, spell_interface


class CppInstance(NamedTuple):
    id: str
    name: str
    template: str
    arguments: list[tuple[str, str]]
    """Each parameter's name and value."""


@functools.cache
def checked(text: str) -> str:
    if not TYPE_TEXT.fullmatch(text):
        raise CkGenError(f"{text!r} is not a C++ type or value")
    return text


def cpp_instance(entry: Entry) -> CppInstance:
    if headerless := entry.instance.headerless:
        raise CkGenError(
            f"this instance uses {headerless[0]}, which is not declared in a header; "
            "move it to one, so that generated sources can include it",
            entry.origins[0].location,
        )
    arguments = [(checked(name), checked(spell(value))) for name, value in entry.values.items()]
    return CppInstance(entry.id, entry.name, checked(entry.instance.operation.name), arguments)


def cpp_interface(entry: Entry) -> str:
    return checked(spell_interface(entry.instance))


def headers(entries: Iterable[Entry]) -> list[str]:
    """The operations' headers first, which bring in what others take for granted; users' last."""
    instances = [entry.instance for entry in entries]
    operations = sorted({instance.operation.header for instance in instances})
    others = {name for instance in instances for name in instance.includes}.difference(operations)
    return operations + sorted(others, key=lambda name: (name.startswith("/"), name))


def type_headers(entries: Collection[Entry]) -> list[str]:
    """Those of their interfaces and their arguments, for code that instantiates no operation."""
    interfaces = sorted({entry.instance.operation.interface.header for entry in entries})
    of_arguments = {name for entry in entries for name in entry.instance.includes}
    return interfaces + [header for header in headers(entries) if header in of_arguments]


def instance_source(
    entries: Sequence[Entry],
    speedups: Speedups = NO_SPEEDUPS,
    safeguards: Safeguards | None = None,
    suffix: str = "",
) -> str:
    """A source for instances of one template.

    With a `suffix`, it is for the cache: the linker knows each function by its name and that.
    Without safeguards, the instances are just as CK has them.
    """
    operation = entries[0].instance.operation
    pruned = {e.id: (e.typed, speedups.kept[e.id]) for e in entries if e.id in speedups.kept}
    return render(
        "library/shard.cpp",
        headers=headers(entries),
        instances=[cpp_instance(entry) for entry in entries],
        suffix=suffix,
        library=safeguards.name if safeguards and not suffix else "",
        namespace=safeguards.namespace if safeguards else "ck_gen",
        fences=safeguards.fences if safeguards else (),
        own_headers=safeguards.includes(entries[0]) if safeguards else (),
        guards={entry.id: safeguards.guard(entry) for entry in entries} if safeguards else {},
        launches={e.id: cpp_launch(e) for e in entries if safeguards and e.launch},
        wave_size=speedups.wave_size_for(entries[0]),
        has_quick_sequences=speedups.has_quick_sequences,
        quick_helpers=speedups.helpers_for(entries[0]),
        switch=speedups.switches[operation.header] if pruned else None,
        template=operation.short_name,
        pruned=pruned,
        lean_suffix=f"_{digest_of([(id_, kept) for id_, (_, kept) in pruned.items()])[:8]}",
    )


def provided_headers() -> dict[str, str]:
    """By their paths, the headers of ours that may declare an instance's arguments."""
    return {OWN_EPILOGUE_HEADER: read_text(OWN_INCLUDES / OWN_EPILOGUE_HEADER)}


def own_headers(entries: Iterable[Entry]) -> dict[str, str]:
    """Those of `provided_headers` that these instances need."""
    are_needed = any(OWN_EPILOGUE_HEADER in entry.instance.includes for entry in entries)
    return provided_headers() if are_needed else {}


def config_header(tree: CkTree, gpus: Sequence[Gpu], bridge: str = "") -> str:
    """The `ck/config.h` that CK's own build would generate for these GPUs."""
    macros = dict(sorted(common_options(tree, gpus).macros.items()))
    return render("config.h", macros=macros, gpus=gpus, bridge=for_newer_clang(tree) + bridge)
