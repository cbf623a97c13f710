"""Progress on standard error: a bar on a terminal, and elsewhere lines for long work."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger(__name__)


def track(steps: Iterable[T], total: int, label: str, *, lines: bool = False) -> Iterable[T]:
    """Pass the steps on. Where there is no terminal for a bar, `lines` logs each step."""
    if not total or not sys.stderr.isatty():
        return _logged(steps, total, label) if lines else steps
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    return rich.progress.track(steps, label, total, console=console, transient=True)


def duration(seconds: float) -> str:
    """Such as `40 s`, `12 min` or `3.5 h`."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:,.1f} h"


def _logged(steps: Iterable[T], total: int, label: str) -> Iterator[T]:
    start = time.monotonic()
    for number, step in enumerate(steps, 1):
        yield step
        minutes = round((time.monotonic() - start) / number * (total - number) / 60)
        log.info("%s: %d of %d%s", label, number, total, f", {minutes} min left" * bool(minutes))
