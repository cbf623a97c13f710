"""Run a program so that neither a time-out nor Ctrl-C leaves any part of it behind."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_running: set[int] = set()
_ERROR = re.compile(r"^.*\berror\b: .*$", re.MULTILINE)


class ProcessResult(NamedTuple):
    status: int | None
    """The exit status, or None after a time-out."""
    output: str

    @property
    def error(self) -> str:
        """The first error, which the others follow from, without its pages of template names."""
        if first := _ERROR.search(self.output):
            line = first[0]
        else:
            last_line = self.output.strip().rpartition("\n")[2]
            line = last_line or f"status {self.status}"
        return line if len(line) <= 400 else f"{line[:240]} [...] {line[-150:]}"


def run(command: Sequence[str], folder: Path, seconds: float) -> ProcessResult:
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        _running.add(process.pid)
        try:
            output, _ = process.communicate(timeout=seconds)
            return ProcessResult(process.returncode, output.decode(errors="replace"))
        except subprocess.TimeoutExpired as expired:
            return ProcessResult(None, (expired.output or b"").decode(errors="replace"))
        finally:
            if process.returncode is None:
                _kill(process.pid)
            _running.discard(process.pid)


def stop_all() -> None:
    for group in list(_running):
        _kill(group)


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
