"""What the files that users keep have in common: an encoding, a format name and a version."""

import codecs
import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ck_gen.errors import CkGenError, Location
from ck_gen.files import read_bytes


def read_text(path: Path) -> str:
    """A text file as editors and spreadsheets save it: UTF-8, UTF-16 or Windows Latin-1."""
    content = read_bytes(path)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", errors="replace")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise CkGenError("holds NUL bytes, so it is no text file", Location(str(path)))
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextlib.contextmanager
def checking(path: Path) -> Iterator[None]:
    """Report data of the wrong shape as a fault of the file that it came from."""
    where = Location(str(path))
    try:
        yield
    except json.JSONDecodeError as error:
        raise CkGenError(
            f"not valid JSON: {error.msg}", Location(str(path), error.lineno)
        ) from None
    except CkGenError as error:
        raise CkGenError(error.message, error.location or where) from None
    except KeyError as error:
        raise CkGenError(f"damaged: the entry {error} is missing", where) from None
    except (
        TypeError,
        ValueError,
        AttributeError,
        IndexError,
        OverflowError,
        RecursionError,
    ) as error:
        raise CkGenError(f"damaged: {error}", where) from None


class Format(NamedTuple):
    name: str
    version: int

    def check_version(self, version: object) -> None:
        if type(version) is not int or version < 1:
            raise CkGenError(f"needs a version, such as {self.version}; found {version!r}")
        if version > self.version:
            raise CkGenError(
                f"this is {self.name} version {version}, but this ck-gen reads only up to "
                f"version {self.version}; upgrade ck-gen"
            )

    def dumps(self, fields: Mapping[str, object]) -> str:
        """JSON with each member of a list on one line, which keeps diffs and greps useful."""

        def member(value: object) -> str:
            if not isinstance(value, list) or not value:
                return json.dumps(value)
            return "[\n" + ",\n".join(f"  {json.dumps(item)}" for item in value) + "\n ]"

        whole = {"format": self.name, "version": self.version, **fields}
        return "{\n" + ",\n".join(f' "{k}": {member(v)}' for k, v in whole.items()) + "\n}\n"

    @contextlib.contextmanager
    def reading(self, path: Path) -> Iterator[Any]:
        with checking(path):
            data = json.loads(read_text(path))
            if not isinstance(data, dict) or data.get("format") != self.name:
                raise CkGenError(f'not a {self.name} file: it lacks "format": "{self.name}"')
            self.check_version(data.get("version"))
            yield data
