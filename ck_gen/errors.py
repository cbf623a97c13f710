"""The one error that ck-gen raises for bad input, and the place that it points at."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Location(NamedTuple):
    """A file, and a line in it if one is known."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class CkGenError(Exception):
    """Bad input or a fault of the machine, with a message that is meant for the user."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message

    def report(self) -> str:
        """The message in the form that compilers use and editors follow."""
        return f"{self.location or 'ck-gen'}: error: {self.message}"


class UsageError(CkGenError):
    """A wrong option, as opposed to a wrong file."""


@contextlib.contextmanager
def errors_at(location: Location) -> Iterator[None]:
    """Give this place to each error that names none."""
    try:
        yield
    except CkGenError as error:
        raise CkGenError(error.message, error.location or location) from None


def counted(number: int, noun: str) -> str:
    """Such as `1 row` or `2,000 rows`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def suggest(name: str, known: Iterable[str], *, list_up_to: int = 12) -> str:
    """The end of a message about an unknown name: the nearest known one, or a short list."""
    import difflib

    by_lower = {candidate.lower(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f"; did you mean '{by_lower[nearest[0]]}'?"
    if 0 < len(by_lower) <= list_up_to:
        return f"; choose from {', '.join(by_lower.values())}"
    return ""
