"""Time a command and watch the memory of all its processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import psutil

T = TypeVar("T")


class Usage(NamedTuple):
    seconds: float
    gigabytes: float


def cpu_timed(work: Callable[[], T]) -> tuple[float, T]:
    """The CPU time of this process and of all that it runs meanwhile, and the work's result."""
    before = sum(os.times()[:4])
    result = work()
    return sum(os.times()[:4]) - before, result


class Figure(NamedTuple):
    label: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def holds(self) -> bool:
        return (
            (self.at_least or 0)
            <= self.value
            <= (self.value if self.at_most is None else self.at_most)
        )

    def __str__(self) -> str:
        goal = f"at most {self.at_most:g}" if self.at_most is not None else ""
        goal = f"at least {self.at_least:g}" if self.at_least else goal
        verdict = "" if self.holds else "  MISSED"
        return f"{self.label:62}{self.value:10.3f} {self.unit:15}{goal}{verdict}"


def measure(*command: object, **variables: Path) -> Usage:
    """The wall time, and the peak of the resident memory summed over the process tree."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=output,
            env=os.environ | variables,
        )
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01 if time.perf_counter() - start < 1 else 0.1)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()[-2000:]}")
        return Usage(time.perf_counter() - start, peak / 1e9)


def ck_gen(*arguments: object, **variables: Path) -> Usage:
    return measure(sys.executable, "-m", "ck_gen", *arguments, **variables)
