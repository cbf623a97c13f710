"""The options of a command in a log."""

import re
from collections.abc import Mapping

from ck_gen.shapes.skipped import SkipError

_OPTION = re.compile(r"(?<!\S)(--?[^\s\d=-][\w-]*)(?:=|[\s\\]+|$)((?:-\d|\w)[\w.]*)?")


class Options:
    def __init__(self, command: str) -> None:
        self._values: Mapping[str, str] = dict(_OPTION.findall(command))

    def has(self, name: str) -> bool:
        return name in self._values

    def text(self, names: str, default: str = "") -> str:
        return next(filter(None, map(self._values.get, names.split())), default)

    def number(self, names: str, default: int | None = None) -> int:
        text = self.text(names, "" if default is None else str(default))
        if not re.fullmatch("[0-9]{1,18}", text):
            raise SkipError(f"no number after {names.split()[0]}")
        return int(text)

    def is_on(self, name: str) -> bool:
        """For a switch, which some versions follow with 0 or 1."""
        return self.has(name) and self.text(name).lower() not in ("0", "false")

    def real(self, name: str, default: float) -> float:
        try:
            return float(self.text(name) or default)
        except ValueError:
            raise SkipError(f"no number after {name}") from None
