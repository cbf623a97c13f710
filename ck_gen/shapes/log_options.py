"""The options of a command in a log."""

import re
from collections.abc import Mapping

from ck_gen.shapes.skipped import SkipError

_OPTION = re.compile(r"(?<!\S)(--?[^\s\d=-][\w-]*)(?:=|\s+|$)(-\d\S*|[^\s-]\S*)?")
# A script, a JSON string and Python's list of arguments each wrap the words in some of these.
_WRAPPING = re.compile(r"""[\\'"`“”‘’]|(?<![,)\]}])[,)\]}]+(?=[\s'"]|$)""")  # noqa: RUF001
_END_OF_COMMAND = re.compile(r"\s(#|\d?>|\||&)|;|\\[nr]")
# A word processor turns one hyphen, or two, into a dash.
_DASH = re.compile(r"(?<!\S)[\u2010-\u2015\u2212]+(?=(\w\w)?)")


def words_of(command: str) -> list[str]:
    """As the tool would get them, without quotes, a comment or what the shell does next."""
    command, *_ = _END_OF_COMMAND.split(command, maxsplit=1)
    command = _DASH.sub(lambda dash: "--" if (dash[1] or "").isalpha() else "-", command)
    return _WRAPPING.sub(" ", command).split()


class Options:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values

    @classmethod
    def of(cls, command: str) -> "Options":
        return cls(dict(_OPTION.findall(" ".join(words_of(command)).replace("= ", "="))))

    def has(self, names: str) -> bool:
        return any(name in self._values for name in names.split())

    def has_number(self, name: str) -> bool:
        return self._values.get(name, "").isdigit()

    def text(self, names: str, default: str = "") -> str:
        """An option that is there must have a value, since a default would be a guess."""
        if not (name := next(filter(self.has, names.split()), None)):
            return default
        if not re.fullmatch(r"[\w.+-]+", self._values[name]):
            raise SkipError(f"no plain value after {name}")
        return self._values[name]

    def number(self, names: str, default: int | None = None) -> int:
        text = self.text(names, "" if default is None else str(default))
        if not re.fullmatch("[0-9]{1,18}", text):
            raise SkipError(f"no number after {names.split()[0]}")
        return int(text)

    def switch(self, name: str) -> str | None:
        """None if it is off. Some versions follow it with a value, and others with nothing."""
        value = self._values.get(name)
        return None if value is None or value.lower() in ("0", "false") else value

    def is_on(self, name: str) -> bool:
        return self.switch(name) is not None

    def real(self, name: str, default: float) -> float:
        try:
            return float(self.text(name) or default)
        except ValueError:
            raise SkipError(f"no number after {name}") from None
