"""Find problems in the logs of MIOpen, hipBLASLt and rocBLAS, and in TunableOp's files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ck_gen.ck.names import conv_layout
from ck_gen.errors import CkGenError, Location
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape
from ck_gen.workload.skipped import SkipError, Skipped

# Where several processes share a log, one line may hold more than one command.
_TOOL = re.compile(r"(MIOpenDriver|hipblaslt-bench|rocblas-bench|\b\w{1,40}TunableOp(?=_))")
_OPTION = re.compile(r"(?<!\S)(--?[^\s\d=-][\w-]*)(?:=|[\s\\]+|$)((?:-\d|\w)[\w.]*)?")

_MIOPEN_TYPES = {
    "conv": "f32",
    "convfp16": "f16",
    "convbfp16": "bf16",
    "convint8": "i8",
    "convfp8": "f8",
    "convbfp8": "bf8",
}
# The options for the depth, the height and the width, each under its two names.
_MIOPEN_AXES = {
    "image": ("--in_d -!", "-H --in_h", "-W --in_w"),
    "filter": ("--fil_d -@", "-y --fil_h", "-x --fil_w"),
    "stride": ("--conv_stride_d -#", "-u --conv_stride_h", "-v --conv_stride_w"),
    "pad": ("--pad_d -$", "-p --pad_h", "-q --pad_w"),
    "dilation": ("--dilation_d -^", "-l --dilation_h", "-j --dilation_w"),
}
_MIOPEN_DEFAULTS = {"stride": 1, "pad": 0, "dilation": 1}

_BLAS_LETTERS = {"h": "f16", "s": "f32", "d": "f64"}
_BLAS_GEMM = re.compile(r"matmul|gemm(_strided)?(_batched)?(_ex\d?)?")

_TUNABLE_GEMM = re.compile(
    r'_(\w+)_[NT]{2}"?\s*[,;\t]\s*"?([nt])([nt])_(\d{1,18})_(\d{1,18})_(\d{1,18})(?:_B_(\d{1,18}))?'
    r"(?:_ld_(\d{1,18})_(\d{1,18})_(\d{1,18}))?"
)
_TUNABLE_TYPE = re.compile(r"Float8_[^_]+|[^_]+")
_TUNABLE_TYPES = {"tf32": "f32"}


class _Options:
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


def shapes_in_log(lines: Iterable[str], path: Path, skipped: Skipped) -> Iterator[Shape]:
    for number, line in _joined(lines):
        _, *parts = _TOOL.split(line)
        for tool, command in zip(parts[::2], parts[1::2], strict=True):
            try:
                yield _shape(tool, command)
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


def _shape(tool: str, command: str) -> Shape:
    if tool == "MIOpenDriver":
        return _miopen(next(iter(command.split()), ""), _Options(command))
    if tool.endswith("-bench"):
        return _blas(_Options(command), "f32" if tool == "rocblas-bench" else "f16")
    return _tunable_op(command)


def _miopen(operation: str, options: _Options) -> ConvShape:
    if operation not in _MIOPEN_TYPES:
        raise SkipError(f"MIOpenDriver {operation[:20]} is no plain convolution")
    directions = options.number("-F --forw", default=0)  # a bit for each; 0 stands for all
    if directions and not directions & 1:
        raise SkipError("a backward convolution")
    if options.text("-m --mode", "conv") != "conv":
        raise SkipError("a transposed convolution")
    if options.text("-z --pad_mode", "default") != "default":
        raise SkipError("a --pad_mode instead of the padding itself")

    groups = max(options.number("-g --group_count", default=1), 1)
    c, k = options.number("-c --in_channels"), options.number("-k --out_channels")
    if c % groups or k % groups:
        raise SkipError("-g doesn't divide the channels")
    dims = 3 if options.number("--spatial_dim -_", default=2) == 3 else 2
    per_axis = {
        name: tuple(options.number(axis, _MIOPEN_DEFAULTS.get(name)) for axis in axes[-dims:])
        for name, axes in _MIOPEN_AXES.items()
    }
    return ConvShape(
        n=options.number("-n --batchsize"),
        c=c // groups,
        k=k // groups,
        groups=groups,
        **per_axis,  # type: ignore[arg-type]
        dtype=_MIOPEN_TYPES[operation],
        layout=conv_layout(dims, channels_last=options.text("--in_layout -I").endswith("C")),
    )


def _blas(options: _Options, default_type: str) -> GemmShape:
    function = options.text("-f --function", "gemm")
    if not _BLAS_GEMM.fullmatch(function):
        raise SkipError(f"{function[:20]} is no GEMM")
    if options.has("--grouped_gemm"):
        raise SkipError("a grouped GEMM")
    common = options.text("-r --precision", default_type)
    names = [options.text(name, common) for name in ("--a_type", "--b_type", "--d_type --c_type")]
    return _from_column_major(
        [options.number(name) for name in ("-m --sizem", "-n --sizen", "-k --sizek")],
        options.number("--batch_count", default=1),
        options.text("--transA --transposeA", "N") + options.text("--transB --transposeB", "N"),
        [_BLAS_LETTERS.get(name, name.removesuffix("_r")) for name in names],
        [options.text(name) for name in ("--lda", "--ldb", "--ldd --ldc")],
    )


def _tunable_op(rest: str) -> GemmShape:
    if not (row := _TUNABLE_GEMM.match(rest)):
        raise SkipError("a TunableOp row without the sizes of a real GEMM")
    types, of_a, of_b, *sizes, batch, lda, ldb, ldc = row.groups(default="")
    names = [_TUNABLE_TYPES.get(name, name) for name in _TUNABLE_TYPE.findall(types)]
    return _from_column_major(
        list(map(int, sizes)), int(batch or 1), of_a + of_b, (names * 3)[:3], [lda, ldb, ldc]
    )


def _from_column_major(
    sizes: list[int], batch: int, transposes: str, types: list[str], leading: list[str]
) -> GemmShape:
    """BLAS computes the transpose of a row-major product, so its A is our B and its m our N."""
    (n, m, k), (b_type, a_type, c_type) = sizes, types
    if not re.fullmatch("[NTC]{2}", transposes.upper()):
        raise SkipError("a transposition that is neither N nor T")
    if any(name.endswith("_c") or name in ("c", "z") for name in types):
        raise SkipError("complex numbers")
    b_layout, a_layout = ("r" if letter == "N" else "c" for letter in transposes.upper())
    dtype = f"{a_type}/{b_type}/{c_type}"
    packed = {"ldb": n if b_layout == "r" else k, "lda": k if a_layout == "r" else m, "ldc": n}
    # The benchmarks take a smaller leading dimension for none.
    strides: Any = {
        name: int(text)
        for (name, least), text in zip(packed.items(), leading, strict=True)
        if re.fullmatch("[0-9]{1,18}", text) and int(text) > least
    }
    return GemmShape(m, n, k, batch, dtype=dtype, layout=f"{a_layout}{b_layout}r", **strides)
