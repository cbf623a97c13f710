"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(steps: Iterable[T], total: int, label: str) -> Iterable[T]:
    if not total or not sys.stderr.isatty():
        return steps
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    return rich.progress.track(steps, label, total, console=console, transient=True)
