"""Turn the records of stand_ins.cmake into the sources and options of CK's build."""

import itertools
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ck_gen.ck.cmake.expressions import evaluated
from ck_gen.ck.tree import LIBRARY
from ck_gen.errors import CkGenError

_UNLISTED = "ck_gen_unlisted"
_SHAPES_CODE = re.compile(r"(?!-mllvm|.*(diagnostics|-limit))-[fm][\w=.+-]+")
_QUOTED_INCLUDE = re.compile(r'#\s*include\s*"(?:[^"]*/)?([^"/]+)"')


class BuildOptions(NamedTuple):
    macros: dict[str, str]
    llvm: list[str]
    clang: list[str]
    """The compiler's own options that shape the code, such as `-fno-offload-uniform-block`."""

    def plus(self, other: "BuildOptions") -> "BuildOptions":
        llvm = dict.fromkeys([*self.llvm, *other.llvm])
        clang = dict.fromkeys([*self.clang, *other.clang])
        return BuildOptions(self.macros | other.macros, list(llvm), list(clang))

    def without(self, other: "BuildOptions") -> "BuildOptions":
        macros = {name: v for name, v in self.macros.items() if other.macros.get(name) != v}
        llvm = [option for option in self.llvm if option not in other.llvm]
        return BuildOptions(macros, llvm, [each for each in self.clang if each not in other.clang])


NO_OPTIONS = BuildOptions({}, [], [])


class CMakeAnswer(NamedTuple):
    """Paths are relative to the tree."""

    common: BuildOptions
    listed: dict[str, BuildOptions]
    """The sources that are built, each with the options that it has beyond the common ones."""
    unlisted: list[str]
    """The other sources that would be built if a CMake file named them."""

    @classmethod
    def from_json(cls, data: Any) -> "CMakeAnswer":
        common, listed, unlisted = data
        listed = {source: BuildOptions(*options) for source, options in listed.items()}
        return cls(BuildOptions(*common), listed, unlisted)


def read_records(file: Path, root: Path) -> CMakeAnswer:
    records = defaultdict(list)
    for record in os.fsdecode(file.read_bytes()).split("\x1e")[:-1]:
        kind, *fields = record.split("\x1f")
        records[kind].append(fields)
    options: dict[str, BuildOptions] = defaultdict(lambda: NO_OPTIONS)
    for owner, flags, definitions in records["options"]:
        options[owner] = options[owner].plus(_parse_options(flags, definitions))
    templates = {Path(output).name: template for output, template, _ in records["configured"]}

    library = f"{root}/{LIBRARY}"
    common = options["config"].plus(options[library])
    listed: dict[str, BuildOptions] = {}
    unlisted = []
    for source, target, folder in records["source"]:
        for written in _written_sources(source, templates, library):
            name = written.removeprefix(f"{root}/")
            if target == _UNLISTED:
                unlisted.append(name)
            else:
                own = options[folder].plus(options[target]).plus(options[source]).without(common)
                listed[name] = listed.get(name, NO_OPTIONS).plus(own)
    return CMakeAnswer(common, listed, [name for name in unlisted if name not in listed])


def _written_sources(source: str, templates: Mapping[str, str], library: str) -> list[str]:
    """A source in the library, or for a shard that CMake generates the templates behind it."""
    if source.startswith(f"{library}/"):
        return [source]
    if Path(source).name not in templates:
        return []
    included = _QUOTED_INCLUDE.findall(Path(source).read_text(errors="replace"))
    behind = [templates.get(name, "") for name in (Path(source).name, *included)]
    return [template for template in behind if template.startswith(f"{library}/")]


def _parse_options(flags: str, definitions: str) -> BuildOptions:
    """Both are CMake lists."""
    words, definitions = list(_words(evaluated(flags))), evaluated(definitions)
    llvm = [option for flag, option in itertools.pairwise(words) if flag == "-mllvm"]
    for option in (*definitions.split(";"), *words):
        if "$<" in option and (option in definitions or re.search("-D|-mllvm", option)):
            raise CkGenError(f"cannot evaluate {option}, which CK's CMake files pass on")
    macros = {}
    for definition in (*definitions.split(";"), *(w for w in words if w.startswith("-D"))):
        name, equals, value = definition.removeprefix("-D").partition("=")
        # Names with two underscores belong to the compiler, which sets them itself.
        if name.isidentifier() and not name.startswith("__"):
            macros[name] = value if equals else "1"
    clang = [word for word in words if _SHAPES_CODE.fullmatch(word) and word not in llvm]
    return BuildOptions(macros, llvm, clang)


def _words(flags: str) -> Iterator[str]:
    for flag in filter(None, flags.split(";")):
        yield from shlex.split(flag.removeprefix("SHELL:")) if flag.startswith("SHELL:") else [flag]
