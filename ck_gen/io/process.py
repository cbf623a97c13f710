"""Run a program so that no part of it outlives its time limit or this process."""

import contextlib
import os
import re
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ck_gen.io.paths import PACKAGE, StrPath

_SECONDS_BETWEEN_LOOKS = 0.002
_LONGEST_WAIT = 3600  # the system refuses an endless one
_running: set[int] = set()
# GNU's linker doesn't call its complaints errors, and the compiler then says only that it failed.
_ERROR = re.compile(
    r"^.*(\berror\b: |ld[.\w]*: cannot find |undefined reference to |multiple definition of ).*$",
    re.MULTILINE,
)


class ProcessResult(NamedTuple):
    status: int | None
    """The exit status, or None after a time-out."""
    output: str
    cpu_seconds: float = 0
    """Its own, and that of the programs that it has waited for."""

    @property
    def error(self) -> str:
        """The first error, which the others follow from, without its pages of template names."""
        if first := _ERROR.search(self.output):
            line = first[0]
        else:
            last_line = self.output.strip().rpartition("\n")[2]
            line = last_line or f"status {self.status}"
        return line if len(line) <= 400 else f"{line[:240]} [...] {line[-150:]}"


def python_command(code: str) -> list[str]:
    """A Python that finds the same packages as this one, whatever its working folder holds."""
    folders = [str(Path(each or PACKAGE.parent).absolute()) for each in (*sys.path, "")]
    return [sys.executable, "-c", f"import sys; sys.path[:] = {folders!a}\n{code}"]


@contextlib.contextmanager
def tethered(command: Sequence[StrPath], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that ends with all its children when the block does, or when ck-gen is killed."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        # The watcher's input closes when this process ends, even by SIGKILL.
        watch = ["/bin/sh", "-c", f"read line; kill -s KILL -- -{process.pid} 2>/dev/null"]
        _running.add(process.pid)
        try:
            with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True):
                yield process
        finally:
            _kill(process.pid)
            _running.discard(process.pid)


def run(
    command: Sequence[str],
    folder: Path,
    seconds: float,
    environment: Mapping[str, str] = os.environ,
) -> ProcessResult:
    deadline = time.monotonic() + seconds
    with tethered(
        command,
        cwd=folder,
        env={**environment, "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout is not None
        output = _read_until(deadline, process.stdout.fileno())
        # Popen's own way to wait would discard the time that the process has used.
        while time.monotonic() < deadline:
            has_ended, status, usage = os.wait4(process.pid, os.WNOHANG)
            if has_ended:
                process.returncode = os.waitstatus_to_exitcode(status)
                return ProcessResult(process.returncode, output, usage.ru_utime + usage.ru_stime)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return ProcessResult(None, output)


def _read_until(deadline: float, pipe: int) -> str:
    """Or until it is closed."""
    output = bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0:
            if selector.select(min(left, _LONGEST_WAIT)):
                if not (part := os.read(pipe, 1 << 16)):
                    break
                output += part
    return output.decode(errors="replace")


def stop_all() -> None:
    for group in list(_running):
        _kill(group)


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
