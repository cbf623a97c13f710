"""File operations that stay safe when a run is killed, or when two run at once."""

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from ck_gen.errors import CkGenError, Location
from ck_gen.io.paths import StrPath

_SECONDS_BETWEEN_TRIES = 0.02


@contextlib.contextmanager
def report_os_errors(path: StrPath, action: str) -> Iterator[None]:
    """Turn the operating system's refusal into a message about `path`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise CkGenError(f"cannot {action}: {cause}", Location(os.fspath(path))) from None


def as_bytes(text: str | bytes) -> bytes:
    """UTF-8, in which a byte that was none, such as one of a path, is that byte again."""
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def read_bytes(path: Path) -> bytes:
    with report_os_errors(path, "read this file"):
        return path.read_bytes()


@contextlib.contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a temporary name. What is written there becomes `path` whole, or not at all."""
    temporary = (scratch or path.parent) / f".{threading.get_native_id()}.ck-gen-tmp"
    with report_os_errors(path, "write this file"):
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
def lock_folder(folder: Path, cancelled: threading.Event | None = None) -> Iterator[None]:
    """Make a folder and keep other runs out of it, until the block or the process ends.

    Ctrl-C reaches only the main thread, which can set `cancelled` to end another thread's wait.
    """
    with report_os_errors(folder, "use this folder"):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        cancelled = cancelled or threading.Event()
        while not _try_to_lock(descriptor):
            if cancelled.wait(_SECONDS_BETWEEN_TRIES):
                raise CkGenError("stopped waiting for another run", Location(str(folder)))
        # A killed run leaves temporary files. libclang adds a suffix to the names of its own.
        for leftover in folder.glob(".*.ck-gen-tmp*"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        os.close(descriptor)


def _try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some network file systems have no locks, so we go on without one.
    return True
