"""Find the problems in other tools' logs, commands and records, among any other text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.errors import CkGenError, Location
from ck_gen.problems.shape import Shape
from ck_gen.shapes import aiter_log, blas_profile, miopen_database
from ck_gen.shapes.blas import bench_shape, tunable_op_shape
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
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_WORD = re.compile(r"[^\s_,]+")


class _Record(NamedTuple):
    """A line, with those that continue it."""

    number: int
    text: str


def shapes_in_log(lines: Iterable[str], path: Path, skipped: Skipped) -> Iterator[Shape]:
    reader = _Reader()
    for number, text in _records(lines):
        for tool, before, command in _commands(text):
            try:
                yield from reader.shapes(tool, before, command, is_ended=text.endswith("\n"))
            except (SkipError, CkGenError) as error:
                skipped.add(str(error), Location(str(path), number))


def _records(lines: Iterable[str]) -> Iterator[_Record]:
    """A script continues a command with a backslash, and YAML an entry by indenting."""
    first, pieces = 1, list[str]()
    for number, line in enumerate(lines, 1):
        if pieces and not (
            pieces[-1].rstrip().endswith("\\") or blas_profile.continues(pieces[0], line)
        ):
            yield _Record(first, "".join(pieces))
            first, pieces = number, []
        pieces.append(_COLOUR.sub("", line))
    if pieces:
        yield _Record(first, "".join(pieces))


def _commands(text: str) -> Iterator[tuple[str, str, str]]:
    """Each tool that it names, with the text before and after that."""
    parts = _TOOL.split(text)
    if len(parts) > 1:
        yield from zip(parts[1::2], parts[::2], parts[2::2], strict=False)
    elif entry := blas_profile.entry_in(text):
        yield "profile", "", entry
    elif key := miopen_database.key_in(text):
        yield "database", "", key


class _Reader:
    def __init__(self) -> None:
        self._fewest_words: dict[str, int] = {}
        self._logged_by_aiter: set[tuple[Shape, str]] = set()

    def shapes(self, tool: str, before: str, command: str, *, is_ended: bool) -> Sequence[Shape]:
        if tool == "profile":
            return [blas_profile.profile_shape(command)]
        if tool == "database":
            return [miopen_database.database_shape(command)]
        if tool.startswith(("shape ", "[fused_moe] ")):
            return self._once(aiter_log.logged_shape(tool + command))
        if tool == "ckProfiler":
            return [profiler_shape(words_of(command))]
        shapes = _shapes_of_command(tool, before, command)
        self._refuse_if_cut(tool, command, is_ended=is_ended)
        return shapes

    def _once(self, shape: Shape) -> list[Shape]:
        """Each of aiter's processes logs a shape at its first call, so lines aren't calls."""
        is_new = (shape, shape.dtype) not in self._logged_by_aiter
        self._logged_by_aiter.add((shape, shape.dtype))
        return [shape] if is_new else []

    def _refuse_if_cut(self, tool: str, command: str, *, is_ended: bool) -> None:
        """A log that is copied while it is written may end in the middle of a command."""
        words = len(_WORD.findall(command))
        fewest = self._fewest_words.get(tool, words)
        if words < fewest and not is_ended:
            raise SkipError("it seems cut off, as it has no line break and is the shortest")
        self._fewest_words[tool] = min(words, fewest)


def _shapes_of_command(tool: str, before: str, command: str) -> Sequence[Shape]:
    if tool == "MIOpenDriver":
        operation = next(iter(words_of(command)), "")
        return miopen_shapes(operation, Options.of(command), is_logged="[LogCmd" in before)
    if tool.endswith("-bench"):
        return [bench_shape(Options.of(command), "f32" if tool == "rocblas-bench" else "f16")]
    return [tunable_op_shape(tool, command)]
