"""Group registration sources into few translation units."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import attrs

from ck_gen.ck.cmake.records import BuildOptions
from ck_gen.io.digests import digest_of
from ck_gen.parse.session import Session
from ck_gen.parse.source_text import leading_macros, split_source, without_quotes
from ck_gen.spelling import include_name

REAL_TUPLES = "-DCK_GEN_REAL_TUPLES"
# The effect of these directives would reach the next source of a unit.
_LASTING_DIRECTIVE = re.compile(r"^[ \t]*#\s*(include|define|undef)\b", re.MULTILINE)
_INSTANCE_NAMESPACE = re.compile(r"(namespace\s+(?:\w+\s*::\s*)*instance)(?=\s*\{)")
_KERNEL_FOLDER = "/device/impl/"


@attrs.frozen
class Unit:
    """Sources with the same includes, which are therefore read only once."""

    sources: tuple[Path, ...]
    kernels: tuple[str, ...] | None
    """The headers to precompile; None for a source that must be read just as it stands."""
    includes: tuple[str, ...] = ()
    overlay: dict[str, str] = attrs.Factory(dict)
    """The sources with their includes blanked out, and each in a namespace of its own."""
    options: tuple[str, ...] = ()
    script: str = ""
    """Text of our own that is read instead of the sources."""

    @property
    def identity(self) -> object:
        """What stays the same while the sources are edited."""
        return self.script or (self.includes, self.sources)

    def split(self) -> "list[Unit]":
        """One unit for each source."""
        return [
            attrs.evolve(self, sources=(Path(name),), overlay={name: body})
            for name, body in self.overlay.items()
        ]

    def text(self) -> str:
        if self.script:
            return self.script
        names = (*self.includes, *map(include_name, self.sources))
        return "".join(f"#include {name}\n" for name in names)


def kernel_headers(session: Session, includes: Iterable[str]) -> tuple[str, ...]:
    """The headers of device operations that these includes lead to."""
    seen = set()

    def follow(includes: Iterable[str]) -> Iterator[str]:
        for include in includes:
            if _KERNEL_FOLDER in include:
                yield include
            elif include not in seen and (header := library_header(session, include)):
                seen.add(include)
                yield from follow(split_source(session.inputs, header).includes)

    return tuple(dict.fromkeys(follow(includes)))


def library_header(session: Session, include: str) -> Path | None:
    """The file of an include, if it belongs to the instance library and so may hold tables."""
    name = without_quotes(include)
    return session.tree.header(name) if name.startswith(("/", "ck/library/")) else None


def plan(session: Session, sources: Mapping[Path, BuildOptions]) -> list[Unit]:
    """Sources that begin with the same includes, and have the same macros, share a unit."""
    units = []
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], dict[str, str]] = defaultdict(dict)
    for source, own in sources.items():
        options = tuple(f"-D{name}={value}" for name, value in own.macros.items())
        includes, body = split_source(session.inputs, source)
        if not includes:
            # CK's first headers are read before any source, so they must know these already.
            options += tuple(f"-D{name}={value}" for name, value in leading_macros(body))
        if "tuple_size" in body:  # the stand-in for tuples doesn't know it
            units.append(Unit((source,), kernels=None, options=(*options, REAL_TUPLES)))
        elif _LASTING_DIRECTIVE.search(body):
            units.append(Unit((source,), kernels=None, options=options))
        else:
            own_namespace = rf"\1::source_{digest_of(source)}"
            groups[includes, options][str(source)] = _INSTANCE_NAMESPACE.sub(own_namespace, body)
    for (includes, options), bodies in groups.items():
        kernels = kernel_headers(session, includes)
        units.append(Unit(tuple(map(Path, bodies)), kernels, includes, bodies, options))
    return units
