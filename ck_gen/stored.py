"""What the files that users keep have in common: an encoding, a format name and a version."""

import codecs
import contextlib
import gzip
import io
import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from ck_gen.errors import CkGenError, Location
from ck_gen.files import blaming

_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_GZIP = b"\x1f\x8b"
TABLE_SUFFIXES = (".csv", ".tsv")
SIZE_LIMIT = 512 << 20


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("ck-gen-latin-1", _as_latin_1)


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """A text file as programs save it: UTF-8, UTF-16 or Windows Latin-1, and perhaps gzipped."""
    where = Location(str(path))
    try:
        with blaming(path, "read this file"), path.open("rb") as file:
            raw: Any = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
            start = raw.peek(4096)
            if b"\0" in start and not start.startswith(_UTF_16):
                raise CkGenError("holds NUL bytes, so it is no text file", where)
            encoding = "utf-16" if start.startswith(_UTF_16) else "utf-8-sig"
            with io.TextIOWrapper(raw, encoding, "ck-gen-latin-1") as text:
                yield text
    except (EOFError, zlib.error) as error:
        raise CkGenError(f"damaged gzip data: {error}", where) from None


def read_text(path: Path) -> str:
    with open_text(path) as stream:
        text = stream.read(SIZE_LIMIT)
        if stream.read(1):
            raise CkGenError(f"larger than the limit of {SIZE_LIMIT >> 20} MB", Location(str(path)))
    return text


@contextlib.contextmanager
def at(location: Location) -> Iterator[None]:
    """Blame this place for the errors that name none."""
    try:
        yield
    except CkGenError as error:
        raise CkGenError(error.message, error.location or location) from None


@contextlib.contextmanager
def checking(path: Path) -> Iterator[None]:
    """Report data of the wrong shape as a fault of the file that it came from."""
    where = Location(str(path))
    try:
        with at(where):
            yield
    except json.JSONDecodeError as error:
        raise CkGenError(
            f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}",
            Location(str(path), error.lineno),
        ) from None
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
            found = "" if version is None else f"; found {version!r}"
            raise CkGenError(f"needs a version, such as {self.version}{found}")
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
