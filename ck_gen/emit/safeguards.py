"""What emitted instances have beyond CK's: a guard, mended pipelines and the launcher's call."""

import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import attrs

from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.launcher import calls_header, launcher_headers, namespace_of
from ck_gen.emit.patches.barriers import ordered_pipelines
from ck_gen.emit.patches.fences import with_fences
from ck_gen.emit.patches.races import mended_header, race_of
from ck_gen.emit.render import render
from ck_gen.emit.translate import initializer, limits_in_cpp
from ck_gen.families.shared.family import MissingAbilityError
from ck_gen.io.digests import digest_of
from ck_gen.problems.kinds import ProblemKind, all_kinds, kind_of


class Guard(NamedTuple):
    """The C++ class that wraps an instance."""

    template: str
    other_parameters: Sequence[str]
    arguments: Sequence[str]


@attrs.frozen
class Safeguards:
    tree: CkTree
    gpus: Sequence[Gpu]
    """Those that the instances are compiled for."""
    name: str
    """The library's, which is the folder of its headers."""
    _by_pipeline: dict[object, dict[str, str]] = attrs.field(factory=dict, init=False)

    @property
    def namespace(self) -> str:
        return namespace_of(self.name)

    def guard(self, entry: Entry) -> Guard | None:
        """None for an instance of which no family knows the limits."""
        if not entry.typed:
            return None
        try:
            kernel, ds, guard_class, other_parameters = entry.typed.limits()
        except MissingAbilityError:
            return None
        arguments = [initializer(kernel), f"{{{', '.join(map(initializer, ds))}}}"]
        if broken_on := [gpu.device_prefix for gpu in self.gpus if entry.why_unrunnable(gpu)]:
            arguments.append(f"{{{', '.join(map(json.dumps, broken_on))}}}")
        return Guard(guard_class, other_parameters, arguments)

    @functools.cached_property
    def fences(self) -> dict[str, str]:
        """The header that comes before all of CK's but `ck/ck.hpp`, if this tree needs it."""
        text = with_fences(self.tree)
        return {f"{self.name}/mended/synchronization.hpp": text} if text else {}

    def includes(self, entry: Entry) -> list[str]:
        """The headers of `headers` that a source with this instance includes."""
        guard = [f"{self.name}/guard.hpp"] if self.guard(entry) else []
        op = entry.typed.op if entry.typed and entry.launch else None
        calls = [f"{self.name}/{calls_header(kind_of(op))}"] if op else []
        return [*self.pipelines(entry), *guard, *calls]

    def headers(self, entries: Iterable[Entry]) -> dict[str, str]:
        """By their paths in a folder of headers."""
        common = guard_headers(self.namespace) | launcher_headers(self.name)
        texts = {f"{self.name}/{file}": text for file, text in common.items()} | self.fences
        for entry in entries:
            texts |= self.pipelines(entry)
        return texts

    def pipelines(self, entry: Entry) -> dict[str, str]:
        """The headers that mend its pipelines, in the order in which they are included."""
        if not entry.typed:
            return {}
        wrapped, race = entry.typed.wrapped(), race_of(entry)
        header = wrapped.header if wrapped else entry.instance.operation.header
        if (header, race) not in self._by_pipeline:
            texts = {PurePosixPath(header).name: ordered_pipelines(self.tree, header)}
            if race:
                texts[race.file_name] = mended_header(entry, self.tree)
            self._by_pipeline[header, race] = {
                f"{self.name}/mended/{file}": text for file, text in texts.items() if text
            }
        return self._by_pipeline[header, race]


@functools.cache
def name_of_objects() -> str:
    """What cached object files have in place of a library's name.

    It follows our headers, so that a program can link libraries from two versions of ck-gen.
    """
    return f"ck_gen_{digest_of([guard_headers('ck_gen'), launcher_headers('ck_gen')])[:8]}"


@functools.cache
def guard_headers(namespace: str) -> dict[str, str]:
    """By file name. Each includes the one before it."""
    return {"limits.hpp": limits_header(namespace)} | {
        name: render(f"guard/{name}", namespace=namespace, kinds=all_kinds())
        for name in ("arguments.hpp", "guard.hpp")
    }


def limits_header(namespace: str, kinds: tuple[ProblemKind, ...] = ()) -> str:
    return render("guard/limits.hpp", namespace=namespace, declarations=limits_in_cpp(kinds))
