"""Find problems in the logs of MIOpen, hipBLASLt and rocBLAS, and in TunableOp's files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ck_gen.errors import CkGenError, Location
from ck_gen.problems.shape import Shape
from ck_gen.shapes.blas import bench_shape, tunable_op_shape
from ck_gen.shapes.log_options import Options
from ck_gen.shapes.miopen import miopen_shapes
from ck_gen.shapes.skipped import SkipError, Skipped

# Where several processes share a log, one line may hold more than one command.
_TOOL = re.compile(r"(MIOpenDriver|hipblaslt-bench|rocblas-bench|\b\w{1,40}TunableOp(?=_))")


def shapes_in_log(lines: Iterable[str], path: Path, skipped: Skipped) -> Iterator[Shape]:
    for number, line in _joined(lines):
        _, *parts = _TOOL.split(line)
        for tool, command in zip(parts[::2], parts[1::2], strict=True):
            try:
                yield from _shapes(tool, command)
            except (SkipError, CkGenError) as error:
                skipped.add(str(error), Location(str(path), number))


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """A command that a script continues with a backslash is one line, with its first number."""
    pieces: list[str] = []
    number = 0
    for number, line in enumerate(lines, 1):
        pieces.append(line.rstrip())
        if not pieces[-1].endswith("\\"):
            yield number - len(pieces) + 1, " ".join(pieces)
            pieces = []
    if pieces:
        yield number - len(pieces) + 1, " ".join(pieces)


def _shapes(tool: str, command: str) -> Sequence[Shape]:
    if tool == "MIOpenDriver":
        return miopen_shapes(next(iter(command.split()), ""), Options(command))
    if tool.endswith("-bench"):
        return [bench_shape(Options(command), "f32" if tool == "rocblas-bench" else "f16")]
    return [tunable_op_shape(tool, command)]
