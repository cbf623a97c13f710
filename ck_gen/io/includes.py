"""Where a C++ compiler looks for headers: what it would find, and where it would find nothing.

A depfile from `-MD` can't replace this. It lacks the places where nothing was found, so a new
header that hides an old one would go unnoticed. It needs a compile that succeeds, and `generate`
has no compiler at all. A test holds what this finds against the compiler's own list.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.io.files import as_bytes, read_bytes

FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")

# This also matches in comments and in disabled code, which at worst names a few more files.
_INCLUDE = re.compile(rb'include(_next)?[ \t(]*(?:([<"])([^>"\n\0]+)[>"]|[A-Za-z_])')
_NAME_IN_MACRO = re.compile(rb'define[ \t]+\w+[ \t]+[<"]([^>"\n\0]+)[>"]')


class Include(NamedTuple):
    name: str
    """Empty if a macro gives it."""
    is_quoted: bool = True
    is_next: bool = False


def includes_in(content: bytes) -> Iterator[Include]:
    """What a file includes, or tests for with `__has_include`."""
    for match in _INCLUDE.finditer(content):
        is_next, bracket, name = match.groups()
        before = content[max(match.start() - 20, 0) : match.start()].rstrip()
        # Prose such as "we #include_next the header" names no macro.
        is_prose = not name and before.rpartition(b"\n")[2].lstrip() != b"#"
        if before.endswith(b"__has_") or (before.endswith(b"#") and not is_prose):
            yield Include(os.fsdecode(name or b""), bracket != b"<", bool(is_next))


def _values(arguments: Sequence[str], flag: str) -> list[str]:
    return [argument.removeprefix(flag) for argument in arguments if argument.startswith(flag)]


class SearchPath:
    """The folders of a command line, in which each option is one word, as in `-I/a`."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        system = _values(arguments, "-isystem") + _values(arguments, "-idirafter")
        # A folder that is named both ways keeps its place among the system folders.
        own = [folder for folder in _values(arguments, "-I") if folder not in system]
        self._angled = list(dict.fromkeys([*own, *system]))
        self._quoted = [*_values(arguments, "-iquote"), *self._angled]
        self._found: dict[tuple[str, str], bool] = {}
        self.absent: set[str] = set()
        """Of each place where nothing was found, the outermost part that doesn't exist."""

    @property
    def forced(self) -> list[Include]:
        """What the command line includes before the source."""
        names = _values(self._arguments, "-include") + _values(self._arguments, "-imacros")
        return list(map(Include, names))

    def find(self, include: Include, includer: str = "") -> list[str]:
        """The first file of that name. `include_next` may mean any of them."""
        folders = self._angled
        if include.is_quoted:
            beside = [includer.rpartition("/")[0]] if includer else []
            folders = [*beside, *self._quoted]
        found = []
        for folder in [""] if include.name.startswith("/") else folders:
            name = include.name.lstrip("/")
            if self._holds(folder, name):
                found.append(f"{folder}/{name}")
                if not include.is_next:
                    break
        return found

    def _holds(self, folder: str, name: str) -> bool:
        if (folder, name) not in self._found:
            path = f"{folder}/{name}"
            self._found[folder, name] = os.path.isfile(path)  # noqa: PTH113  (a tenth of the time)
            if not self._found[folder, name]:
                self._note_absence(path)
        return self._found[folder, name]

    def _note_absence(self, path: str) -> None:
        parent = path.rpartition("/")[0]
        if parent and (parent in self.absent or not os.access(parent, os.F_OK)):
            self._note_absence(parent)
        elif not os.access(path, os.F_OK):  # a folder of that name is not a header either
            self.absent.add(path)

    def looked_up(self, contents: Mapping[str, bytes]) -> set[str]:
        """Repeat the lookups of the files that a compiler has read. Returns what they find."""
        found = {file for include in self.forced for file in self.find(include)}
        for file, content in contents.items():
            for include in set(includes_in(content)):
                names = [include.name] if include.name else self._names_from_macros(file, contents)
                for name in names:
                    found.update(self.find(include._replace(name=name), file))
        return found

    def _defined_names(self, contents: Mapping[str, bytes]) -> set[str]:
        defines = _values(self._arguments, "-D")
        defined = [as_bytes(f"define {define.replace('=', ' ', 1)}") for define in defines]
        texts = (*contents.values(), *defined)
        return {os.fsdecode(name) for text in texts for name in _NAME_IN_MACRO.findall(text)}

    def _names_from_macros(self, includer: str, contents: Mapping[str, bytes]) -> set[str]:
        """Whatever a macro may have named: a text that one is defined as, or a file read."""
        names = self._defined_names(contents)
        for folder in (str(Path(includer).parent), *self._quoted):
            names |= {f.removeprefix(f"{folder}/") for f in contents if f.startswith(f"{folder}/")}
        return names

    def reachable(self, includes: Iterable[Include]) -> dict[str, bytes]:
        """These headers and all that they may include, as far as the folders have them."""
        contents: dict[str, bytes] = {}
        visited = set()
        by_macro: list[str] = []
        pending = [file for include in includes for file in self.find(include)]
        while pending:
            file = pending.pop(0)
            # A header may be reached under ever longer names, through `..` or a link.
            if (real := os.path.realpath(file)) not in visited:
                visited.add(real)
                contents[file] = read_bytes(Path(file))
                for include in includes_in(contents[file]):
                    pending += self.find(include, file) if include.name else []
                    by_macro += [] if include.name else [file]
            if by_macro and not pending:  # now every file that may define the macro is read
                pairs = itertools.product(self._defined_names(contents), by_macro)
                found = {file for name, at in pairs for file in self.find(Include(name), at)}
                pending = sorted(file for file in found if os.path.realpath(file) not in visited)
        return contents
