"""Render templates, and quote text for the languages that they are in."""

import functools
import json
import os
import re
import shlex

import jinja2

from ck_gen.emit.translate import literal
from ck_gen.errors import CkGenError, Location
from ck_gen.io.paths import TEMPLATES
from ck_gen.spelling import include_name


def _one_line(text: str) -> str:
    if re.search(r"[\r\n\0]", text):
        raise CkGenError(f"cannot write {text!r} into a build file: it holds a line break")
    return text


def cmake_string(text: object) -> str:
    """Text as one quoted argument, in which CMake expands no variable and splits no list."""
    escaped = re.sub(r'([\\"$;])', r"\\\1", _one_line(str(text)))
    return f'"{escaped}"'


def cmake_property(text: object) -> str:
    """Text for a target's property, in which CMake would evaluate `$<...>` and split at `;`."""
    return cmake_string(str(text).replace("$<", "$<1:$><").replace(";", "\\$<SEMICOLON>"))


def cmake_folder(path: object) -> str:
    if ";" in str(path):
        message = "CMake splits a folder's path at ';', so move it or link to it"
        raise CkGenError(message, Location(str(path)))
    return cmake_property(path)


def make_path(path: object) -> str:
    """A path as one word of a Makefile rule."""
    return re.sub(r"([ #:;=*?\[\]])", r"\\\1", _one_line(str(path))).replace("$", "$$")


def copy_of(path: str, library: str) -> str:
    """Where a library has its copy of a user's header or folder, within its folder of headers."""
    return f"{library}/own{os.path.normpath(path)}"


def include_lines(header: str, library: str = "") -> str:
    """A program may include the user's header too, so the copy serves only where that is gone."""
    name = _one_line(include_name(header))
    if not (library and header.startswith("/")):
        return f"#include {name}"
    copy = include_name(copy_of(header, library))
    return f"#if __has_include({name})\n#include {name}\n#else\n#include {copy}\n#endif"


def new_environment(*, autoescape: bool) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=autoescape,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = new_environment(autoescape=False)
    environment.filters |= {
        "c_string": json.dumps,
        "literal": literal,
        "cmake": cmake_string,
        "cmake_property": cmake_property,
        "cmake_folder": cmake_folder,
        "make": make_path,
        "include": include_lines,
        "copy_of": copy_of,
        "shell": lambda words: _one_line(shlex.join(words)),
    }
    return environment


def render(template: str, /, **context: object) -> str:
    return _environment().get_template(f"{template}.j2").render(context)
