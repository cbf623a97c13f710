"""Specs: a base, rows that change it and values to sweep, in TOML. See docs/formats.md."""

import contextlib
import functools
import itertools
import logging
import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.request import SHORT_KEYS, NoInstanceError
from ck_gen.errors import CkGenError, Location, counted, errors_at, suggest
from ck_gen.families import find_family
from ck_gen.families.shared.family import Family
from ck_gen.io.formats import Format
from ck_gen.io.text import read_text
from ck_gen.loading.spec_builders import Builder, builder_for
from ck_gen.loading.spec_table import SpecRow, read_table
from ck_gen.problems.requirements import Violation

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = Format("ck-gen-spec", version=2)
SWEEP_LIMIT = 50_000
_CAUSES_EXPLAINED = 8
_KEYS = ("version", "family", "base", "table", "sweep")

log = logging.getLogger(__name__)


class Expanded(NamedTuple):
    kernel: Family
    location: Location
    pruned_by: Violation | None
    twins: tuple[Family, ...] = ()
    """The other combinations that differ only in values which CK ignores."""


class Spec:
    def __init__(self, path: Path) -> None:
        """Read the file, and refuse what is wrong with it before any other work."""
        self.path = path
        self._text = read_text(path)
        data = self._parse()
        if unknown := data.keys() - set(_KEYS):
            key = min(unknown)
            hint = "; it goes under [base]" if key in SHORT_KEYS else suggest(key, _KEYS)
            raise CkGenError(f"unknown key '{key}'{hint}", self._line_of(key))
        with self._at("version"):
            FORMAT.check_version(data.get("version"))
        with self._at("family"):
            self._family = find_family(str(data["family"])) if "family" in data else None
        with self._at("base"):
            base = data.get("base", {} if data.keys() & {"table", "sweep"} else None)
            if not isinstance(base, str | dict):
                raise CkGenError("needs a base: an id in quotes, or a [base] table of fields")
            self._keywords = {"id": base} if isinstance(base, str) else dict(base)
        if "family" in self._keywords:
            raise CkGenError("family goes above [base]", self._line_of("family", "base"))
        self.base_id: str | None = self._keywords.pop("id", None)
        self._rows: list[SpecRow] = []
        if "table" in data:
            self._rows = read_table(data["table"], self._text, self._line_of("table"))
        self._sweep = self._checked_sweep(data.get("sweep", {}))
        self._version = data["version"]

    def _parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self._text)
        except (ValueError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            where = Location(str(self.path), int(line[1]) if line else 0)
            raise CkGenError(f"not valid TOML: {error}", where) from None

    def _checked_sweep(self, sweep: object) -> dict[str, list[Any]]:
        with self._at("sweep"):
            if not isinstance(sweep, dict):
                raise CkGenError("sweep must be a table of lists")
            for field, values in sweep.items():
                if not isinstance(values, list) or not values:
                    message = (
                        f"{field} needs a list of values to sweep; a single one goes in [base]"
                    )
                    raise CkGenError(message, self._line_of(field, "sweep"))
                if self._rows and field in self._rows[0].keywords:
                    message = f"{field} is a column of the table, so it can't be swept too"
                    raise CkGenError(message, self._line_of(field, "sweep"))
            size = math.prod(map(len, sweep.values())) * max(len(self._rows), 1)
            if size > SWEEP_LIMIT:
                raise CkGenError(
                    f"this spec has {size:,} combinations; the limit is {SWEEP_LIMIT:,}"
                )
        return sweep

    def expand(self, gpu: Gpu, find: Callable[[str], Family | None]) -> list[Expanded]:
        """Every combination. Those of a sweep that break a rule are pruned."""
        named = {*self._keywords, *self._sweep, *(self._rows[0].keywords if self._rows else ())}
        builder = builder_for(self._version, self._family, self._base(find), named, gpu)
        self._try_each_value(builder)
        expanded = []
        for row in self._rows or [SpecRow({}, self.location)]:
            with errors_at(row.location):
                kernels = self._kernels(builder, row)
            expanded += self._judge(kernels, row.location, gpu)
        if pruned := [each.pruned_by for each in expanded if each.pruned_by]:
            self._log_pruned(pruned, len(expanded))
        return expanded

    def _kernels(self, builder: Builder, row: SpecRow) -> list[Family]:
        """A combination that has no instance is left out, unless none has one."""
        keywords, kernels = self._keywords | row.keywords, []
        lacking: dict[Violation, dict[str, Any]] = {}
        for swept in self._swept():
            try:
                kernels.append(builder.build(keywords | swept))
            except NoInstanceError as error:
                lacking.setdefault(error.violation, swept)
        for swept in itertools.islice(lacking.values(), _CAUSES_EXPLAINED):
            try:
                builder.build(keywords | swept, explain=True)
            except NoInstanceError as error:
                values = ", ".join(f"{key} = {value}" for key, value in swept.items())
                message = f"for {values}, {error}" if values else error.message
                if not kernels:
                    raise CkGenError(message) from None
                log.warning("%s: %s", row.location, message)
        if (more := len(lacking) - _CAUSES_EXPLAINED) > 0:
            log.warning("%s: others are left out for %s", row.location, counted(more, "more cause"))
        return kernels

    def _swept(self) -> Iterator[dict[str, Any]]:
        for values in itertools.product(*self._sweep.values()):
            yield dict(zip(self._sweep, values, strict=True))

    def _judge(self, kernels: list[Family], location: Location, gpu: Gpu) -> list[Expanded]:
        if self._rows and not self._sweep:  # someone wants each row, so `check` reports its faults
            return [Expanded(kernel, location, None) for kernel in kernels]
        judged = [Expanded(k, location, next(iter(k.violations(gpu)), None)) for k in kernels]
        if all(each.pruned_by for each in judged):
            hint = "; with version = 2, what depends on a change is derived" if self.base_id else ""
            raise CkGenError(f"yields no valid instance: {judged[0].pruned_by}{hint}", location)
        return _without_twins(judged, gpu)

    def _try_each_value(self, builder: Builder) -> None:
        """Find a wrong value before the many combinations are built, and name its line."""
        firsts = {field: values[0] for field, values in self._sweep.items()}
        if self._rows:
            firsts |= self._rows[0].keywords
        changes = [{field: value} for field, values in self._sweep.items() for value in values]
        for change in [{}, *changes]:
            try:
                with contextlib.suppress(NoInstanceError):  # another combination may have one
                    builder.build(self._keywords | firsts | change)
            except CkGenError as error:
                raise CkGenError(error.message, self._line_named_in(error.message)) from None

    def _log_pruned(self, pruned: list[Violation], total: int) -> None:
        counts = Counter(violation.rule for violation in pruned).most_common()
        by_rule = ", ".join(f"{count:,} by {name}" for name, count in counts)
        log.info("%s: pruned %d of %d: %s", self.path, len(pruned), total, by_rule)
        for name, _ in counts:
            log.info("  such as: %s", next(each for each in pruned if each.rule == name))

    def _base(self, find: Callable[[str], Family | None]) -> Family | None:
        if self.base_id is None:
            return None
        with self._at("base"):
            if (base := find(str(self.base_id))) is None:
                raise CkGenError(f"{self.base_id} has no family, so it can't be a base")
        return base

    @functools.cached_property
    def location(self) -> Location:
        return self._line_of("sweep" if self._sweep else "base")

    def _line_named_in(self, message: str) -> Location:
        for word in re.findall(r"\w+", message):
            if self._rows and word in self._rows[0].keywords:
                is_unknown = f"no field '{word}'" in message
                return self._line_of("columns", "table") if is_unknown else self._rows[0].location
            if word in self._sweep or word in self._keywords:
                return self._line_of(word, "sweep" if word in self._sweep else "base")
        return self._line_of("base")

    def _line_of(self, key: str, table: str = "") -> Location:
        """TOML parsers keep no positions, so this looks for the key."""
        start = max(self._text.find(f"[{table}]"), 0)
        key_at_line_start = re.compile(rf"^[ \t\[\"']*{re.escape(key)}\b", re.MULTILINE)
        found = key_at_line_start.search(self._text, start)
        line = self._text.count("\n", 0, found.start()) + 1 if found else 0
        return Location(str(self.path), line)

    def _at(self, key: str) -> contextlib.AbstractContextManager[None]:
        return errors_at(self._line_of(key))


def _without_twins(expanded: list[Expanded], gpu: Gpu) -> list[Expanded]:
    """Of those that compile to the same kernels, the one that has CK's own values, or the first."""
    alike: dict[Family, list[Expanded]] = defaultdict(list)
    for each in expanded:
        if not each.pruned_by:
            alike[each.kernel.as_compiled(gpu)].append(each)
    result = [each for each in expanded if each.pruned_by]
    for compiled, group in alike.items():
        kept = next((each for each in group if each.kernel == compiled), group[0])
        twins = [each for each in group if each.kernel != kept.kernel]
        same = Violation("repeated", "it differs from another only in a value that CK ignores")
        result.append(kept._replace(twins=tuple(each.kernel for each in twins)))
        result += [each._replace(pruned_by=same) for each in twins]
    return result
