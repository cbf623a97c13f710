"""Count what a reader passes over, so that nothing vanishes in silence."""

import logging
from collections import Counter

from ck_gen.errors import Location, counted

log = logging.getLogger(__name__)


class SkipError(Exception):
    """A line, a row or a call is of no use to ck-gen. Its message is the cause."""


class Skipped:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Location | None] = {}

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, cause: str, where: Location | None = None) -> None:
        self._counts[cause] += 1
        self._first.setdefault(cause, where)

    def report(self, noun: str) -> None:
        for cause, count in self._counts.most_common():
            first = f", first at {self._first[cause]}" if self._first[cause] else ""
            log.warning("skipped %s%s: %s", counted(count, noun), first, cause)
