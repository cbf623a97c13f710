"""JSON files that users keep: their format's name, its version, and their structure."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from ck_gen.errors import CkGenError, Location, errors_at
from ck_gen.io.text import read_text

T = TypeVar("T")


def read_json(path: Path) -> object:
    text = read_text(path)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        message = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise CkGenError(message, Location(str(path), error.lineno)) from None
    except (ValueError, RecursionError) as error:  # a number or a nesting beyond Python's limits
        raise CkGenError(f"not valid JSON: {error}", Location(str(path))) from None


def structured(data: object, kind: type[T], path: Path) -> T:
    """JSON data from the file `path` as a `kind`, or an error that names the wrong entry."""
    try:
        # Not strict, so that a number which some tool has put in quotes is still a number.
        return msgspec.convert(data, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise CkGenError(f"damaged: {error}", Location(str(path))) from None


class Format(NamedTuple):
    name: str
    version: int

    def check_version(self, version: object) -> None:
        if type(version) is not int or version < 1:
            found = "" if version is None else f"; found {version!r}"
            raise CkGenError(f"needs a version, such as {self.version}{found}")
        if version > self.version:
            raise CkGenError(
                f"this is {self.name} version {version}, but this ck-gen reads only up to "
                f"version {self.version}; upgrade ck-gen"
            )

    def dumps(self, fields: Mapping[str, object]) -> str:
        """JSON with each member of a list on one line, which keeps diffs and greps useful."""
        whole = {"format": self.name, "version": self.version, **fields}
        entries = (f' "{key}": {_one_member_a_line(value)}' for key, value in whole.items())
        return "{\n" + ",\n".join(entries) + "\n}\n"

    def read(self, path: Path, kind: type[T]) -> T:
        data = read_json(path)
        with errors_at(Location(str(path))):
            if not isinstance(data, dict) or data.get("format") != self.name:
                raise CkGenError(f'not a {self.name} file: it lacks "format": "{self.name}"')
            self.check_version(data.get("version"))
        return structured(data, kind, path)


def _one_member_a_line(value: object) -> str:
    if not isinstance(value, list) or not value:
        return json.dumps(value)
    return "[\n" + ",\n".join(f"  {json.dumps(member)}" for member in value) + "\n ]"
