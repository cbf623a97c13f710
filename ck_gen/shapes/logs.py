"""Find the problems in other tools' logs, commands and records, among any other text."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from ck_gen.errors import CkGenError, Location
from ck_gen.problems.shape import Shape
from ck_gen.shapes import aiter_log, blas_profile, miopen_database
from ck_gen.shapes.blas import command_shape, tunable_op_shape
from ck_gen.shapes.ck_profiler import profiler_shape
from ck_gen.shapes.log_options import Options, words_of
from ck_gen.shapes.miopen import miopen_shapes
from ck_gen.shapes.skipped import SkipError, Skipped

TOOLS = "MIOpen, hipBLASLt, rocBLAS, TunableOp, aiter or ckProfiler"
# Where several processes share a log, one line may hold more than one command.
_TOOL = re.compile(
    r"(MIOpenDriver|hipblaslt-bench|rocblas-bench|\b\w{1,40}TunableOp(?=_)"
    r"|ckProfiler(?=\W{1,20}\w{1,60}\W{1,20}?[\d$])"
    r"|shape (?:is )?(?=[BM]:\d)|\[fused_moe\] using )"
)
# What a terminal adds: colours, and the prompt of a continued line.
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|^> ")
# `uniq -c` starts each line with a count that is seven characters wide.
_COUNT_OF_UNIQ = re.compile(r"(?= [ 0-9]{6} \S) +([1-9][0-9]*) ")
_WORD = re.compile(r"[^\s_]+")
_OPTION = re.compile(r"\s(--?[A-Za-z]\w*)")


class _Record(NamedTuple):
    """A line, with those that continue it."""

    number: int
    text: str


def shapes_in_log(lines: Iterable[str], path: Path, skipped: Skipped) -> Iterator[Shape]:
    reader = _Reader()
    for number, text in _records(lines):
        repeats = int(counted[1]) if (counted := _COUNT_OF_UNIQ.match(text)) else 1
        for read in reader.readings(text):
            try:
                for shape in read():
                    yield attrs.evolve(shape, calls=shape.calls * repeats) if counted else shape
            except (SkipError, CkGenError) as error:
                skipped.add(str(error), Location(str(path), number))


def _records(lines: Iterable[str]) -> Iterator[_Record]:
    """A script continues a command with a backslash, and a profile an entry by indenting."""
    plain = (_DECORATION.sub("", line).replace("\N{NO-BREAK SPACE}", " ") for line in lines)
    single = itertools.starmap(_Record, enumerate(plain, 1))
    commands = map(_joined, _runs(single, lambda run, _: run[-1].text.rstrip().endswith("\\")))
    for run in _runs(commands, lambda run, text: blas_profile.continues(run[0].text, text)):
        item = _joined(run)
        is_entry = len(run) > 1 and blas_profile.entry_in(item.text) and not _TOOL.search(item.text)
        yield from [item] if is_entry else run


def _runs(
    records: Iterable[_Record], continues: Callable[[list[_Record], str], bool]
) -> Iterator[list[_Record]]:
    run: list[_Record] = []
    for record in records:
        if run and not continues(run, record.text):
            yield run
            run = []
        run.append(record)
    if run:
        yield run


def _joined(run: Sequence[_Record]) -> _Record:
    return _Record(run[0].number, "".join(record.text for record in run))


class _Reader:
    def __init__(self) -> None:
        self._fewest_words: dict[str, int] = {}
        self._last_options: dict[str, set[str]] = defaultdict(set)
        self._logged_by_aiter: set[tuple[Shape, str]] = set()

    def readings(self, text: str) -> Iterator[Callable[[], Sequence[Shape]]]:
        """A function for each problem in a record, so that each can be skipped alone."""
        parts = _TOOL.split(text)
        if len(parts) > 1:
            for before, tool, command in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
                is_ended = text.endswith("\n")
                yield functools.partial(self._shapes, tool, before, command, is_ended=is_ended)
        elif entry := blas_profile.entry_in(text):
            yield lambda: [blas_profile.profile_shape(entry)]
        elif key := miopen_database.key_in(text):
            yield lambda: [miopen_database.database_shape(key)]

    def _shapes(self, tool: str, before: str, command: str, *, is_ended: bool) -> Sequence[Shape]:
        if tool == "ckProfiler":
            return [profiler_shape(words_of(command))]
        if tool.endswith("TunableOp"):
            name_and_sizes = re.split(r"[,;\t]", command)[:2]
            self._refuse_if_cut(tool, " ".join(name_and_sizes), is_ended=is_ended)
            return [tunable_op_shape(tool, command)]
        if tool == "MIOpenDriver":
            operation, is_logged = next(iter(words_of(command)), ""), "[LogCmd" in before
            self._refuse_if_cut(f"{tool} {operation}", command, is_ended=is_ended)
            return miopen_shapes(operation, Options.of(command), is_logged=is_logged)
        if tool.endswith("-bench"):
            self._refuse_if_cut(tool, command, is_ended=is_ended)
            return [command_shape(tool, Options.of(command))]
        return self._once(aiter_log.logged_shape(tool + command))

    def _once(self, shape: Shape) -> list[Shape]:
        """Each of aiter's processes logs a shape at its first call, so lines aren't calls."""
        is_new = (shape, shape.dtype) not in self._logged_by_aiter
        self._logged_by_aiter.add((shape, shape.dtype))
        return [shape] if is_new else []

    def _refuse_if_cut(self, tool: str, command: str, *, is_ended: bool) -> None:
        """A log that is copied while it is written may end in the middle of a command."""
        length, options = len(_WORD.findall(command)), _OPTION.findall(command)
        fewest = self._fewest_words.get(tool, length)
        if not is_ended and length < fewest and self._last_options[tool].isdisjoint(options):
            raise SkipError("it seems cut off, as it has no line break and ends before the others")
        self._fewest_words[tool] = min(length, fewest)
        self._last_options[tool].update(options[-1:])
