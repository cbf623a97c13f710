"""Group registration sources into few translation units.

This looks at `#include` lines only to plan the work. No value depends on it.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs

from ck_gen.io.paths import absolute
from ck_gen.parse.session import Session
from ck_gen.parse.sources import source_bytes
from ck_gen.spelling import include_name

_COMMENT = r"//.*|/\*[\s\S]*?\*/"
_INCLUDE = r'# *include *([<"][^>"\n]+[>"])'
_LEADING_LINES = re.compile(rf"(?:\s|{_COMMENT}|# *pragma +once|{_INCLUDE})*")
_COMMENT_OR_INCLUDE = re.compile(f"{_COMMENT}|{_INCLUDE}")
# The effect of these directives would reach the next source of a unit.
_LASTING_DIRECTIVE = re.compile(r"^[ \t]*#\s*(include|define|undef)\b", re.MULTILINE)
_KERNEL_FOLDER = "/device/impl/"


@attrs.frozen
class Unit:
    """Sources with the same includes, which are therefore read only once."""

    sources: tuple[Path, ...]
    kernels: tuple[str, ...] | None
    """The headers to precompile; None for a source that must be read just as it stands."""
    includes: tuple[str, ...] = ()
    overlay: dict[str, str] = attrs.Factory(dict)
    """The sources with their includes blanked out."""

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
        lines = [f"#include {name}" for name in self.includes]
        for number, source in enumerate(self.sources):
            include = f"#include {include_name(source)}"
            if self.overlay:
                # Each source gets a namespace of its own, so that their aliases can't clash.
                lines += [f"#define instance instance::source_{number}", include, "#undef instance"]
            else:
                lines.append(include)
        return "\n".join(lines) + "\n"


def kernel_headers(session: Session, includes: Iterable[str]) -> tuple[str, ...]:
    """The headers of device operations that these includes lead to."""
    seen = set()

    def follow(includes: Iterable[str]) -> Iterator[str]:
        for include in includes:
            if _KERNEL_FOLDER in include:
                yield include
            elif include not in seen and (header := library_header(session, include)):
                seen.add(include)
                nested, _ = _split(session, header)
                yield from follow(nested)

    return tuple(dict.fromkeys(follow(includes)))


def without_quotes(include: str) -> str:
    """The name in an include: `ck/ck.hpp` for both `"ck/ck.hpp"` and `<ck/ck.hpp>`."""
    return include[1:-1]


def library_header(session: Session, include: str) -> Path | None:
    """The file of an include, if it belongs to the instance library and so may hold tables."""
    name = without_quotes(include)
    return session.tree.header(name) if name.startswith(("/", "ck/library/")) else None


def plan(session: Session, sources: Iterable[Path]) -> list[Unit]:
    """Sources that begin with the same includes share a unit."""
    units = []
    groups: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for source in sources:
        includes, body = _split(session, source)
        if _LASTING_DIRECTIVE.search(body):
            units.append(Unit((source,), kernels=None))
        else:
            groups[includes][str(source)] = body
    for includes, bodies in groups.items():
        kernels = kernel_headers(session, includes)
        units.append(Unit(tuple(map(Path, bodies)), kernels, includes, bodies))
    return units


def _split(session: Session, file: Path) -> tuple[tuple[str, ...], str]:
    """A file's leading includes, and the rest of it on unchanged lines."""
    text = source_bytes(session, file).removeprefix(codecs.BOM_UTF8).decode("latin-1")
    leading = _LEADING_LINES.match(text)
    assert leading is not None
    includes = []
    for include in filter(None, _COMMENT_OR_INCLUDE.findall(leading[0])):
        neighbour = file.parent / without_quotes(include)
        is_local = include.startswith('"') and neighbour.is_file()
        includes.append(include_name(absolute(neighbour)) if is_local else include)
    blank_lines = "\n" * leading[0].count("\n")
    return tuple(includes), blank_lines + text[leading.end() :]
