"""File operations that stay safe when a run is killed, or when two run at once."""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ck_gen.errors import CkGenError, Location

StrPath = str | os.PathLike[str]
PACKAGE = Path(__file__).parent
# A wheel holds the templates inside the package; a checkout, beside it.
TEMPLATES = next(p for p in (PACKAGE / "templates", PACKAGE.parent / "templates") if p.is_dir())


def cache_dir() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("ck-gen")


def absolute(path: StrPath) -> Path:
    return Path(os.path.realpath(path))


def several(items: StrPath | Iterable[StrPath]) -> list[str]:
    """An argument that may be one name or path, or many."""
    return [os.fspath(i) for i in ([items] if isinstance(items, str | os.PathLike) else items)]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of(data: object) -> str:
    """The digest of plain data. Paths count as their text."""
    return digest(json.dumps(data, sort_keys=True, default=os.fspath).encode())


def fingerprint(path: StrPath) -> str:
    """The digest of a file's content or of the names in a folder; empty if there is neither."""
    try:
        return digest(Path(path).read_bytes())
    except IsADirectoryError:
        return digest_of(sorted(child.name for child in Path(path).iterdir()))
    except OSError:
        return ""


def unchanged(fingerprints: Mapping[str, str]) -> bool:
    return all(fingerprint(path) == known for path, known in fingerprints.items())


@functools.cache
def code_digest(*roots: Path) -> str:
    """Stands for the version of our own files, so that no cached result outlives their edit."""
    files = sorted(
        file for root in roots for file in ([root] if root.is_file() else root.rglob("*"))
    )
    return digest_of([fingerprint(f) for f in files if f.is_file() and f.suffix != ".pyc"])


@contextlib.contextmanager
def blaming(path: StrPath, action: str) -> Iterator[None]:
    """Turn the operating system's refusal into a message about `path`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise CkGenError(f"cannot {action}: {cause}", Location(os.fspath(path))) from None


def read_bytes(path: Path) -> bytes:
    with blaming(path, "read this file"):
        return path.read_bytes()


@contextlib.contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a temporary name. What is written there becomes `path` whole, or not at all."""
    temporary = (scratch or path.parent) / f".{threading.get_native_id()}.ck-gen-tmp"
    with blaming(path, "write this file"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as temporary:
        temporary.write_bytes(content)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder and keep other runs out of it. The lock leaves no file and dies with us."""
    with blaming(folder, "use this folder"):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        for leftover in folder.glob(".*.ck-gen-tmp*"):  # libclang adds a suffix to its own
            leftover.unlink(missing_ok=True)
        yield
    finally:
        os.close(descriptor)


def write_record(path: Path, record: object) -> None:
    """Cache plain data behind its checksum."""
    body = json.dumps(record, separators=(",", ":")).encode()
    write_atomically(path, digest(body).encode() + b"\n" + body)


def read_record(path: Path) -> Any:
    """What `write_record` stored, or None if it is absent or damaged."""
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(body) if checksum == digest(body).encode() else None
