"""The sizes of problems, and the files that list them."""

import functools
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from ck_gen.errors import CkGenError, Location, UsageError, errors_at, suggest
from ck_gen.io.paths import StrPath
from ck_gen.io.tables import CsvRow, read_rows

_LAYOUTS = (("M", "N", "K"), ("N", "C", "K", "W", "X"))
_FILTER_AXES = {"D": "Z", "H": "Y", "W": "X"}
_SETTINGS = {"stride": 1, "pad": 0, "dilation": 1}


def _in_range(shape: object, field: "attrs.Attribute[Any]", value: object) -> None:
    least = 0 if field.name == "pad" else 1
    for size in value if isinstance(value, tuple) else [value]:
        if type(size) is not int or not least <= size < 2**31:  # CK counts in 32 bits
            raise CkGenError(f"{field.name} must be from {least} to {2**31 - 1}, not {size!r}")


@attrs.frozen
class GemmShape:
    """A batch of products of an m x k and a k x n matrix."""

    m: int = attrs.field(validator=_in_range)
    n: int = attrs.field(validator=_in_range)
    k: int = attrs.field(validator=_in_range)
    batch: int = attrs.field(default=1, validator=_in_range)
    split_k: int = attrs.field(default=1, validator=_in_range)
    """The number of blocks that share the K of one tile: CK's `KBatch`."""

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        """What an instance may need to be a multiple of something."""
        return {"M": self.m, "N": self.n, "K": self.k}

    @property
    def gemm(self) -> "GemmShape":
        return self

    def columns(self) -> dict[str, object]:
        return {**self.sizes, "B": self.batch, "split_k": self.split_k}

    def __str__(self) -> str:
        extras = f" B={self.batch}" * (self.batch > 1) + f" split_k={self.split_k}" * (
            self.split_k > 1
        )
        return f"{self.m}x{self.n}x{self.k}{extras}"


def _as_tuple(value: int | Iterable[int]) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else tuple(value)


def _per_axis(value: int | Iterable[int], shape: Any) -> tuple[int, ...]:
    sizes = _as_tuple(value)
    if len(sizes) not in (1, axes := len(shape.image)):
        raise CkGenError(f"the image has {axes} axes, so {sizes} doesn't fit it")
    return sizes * (axes // len(sizes))


def _axes(default: Any = attrs.NOTHING) -> Any:
    converter = attrs.Converter(_per_axis, takes_self=True)
    return attrs.field(default=default, converter=converter, validator=_in_range)


@attrs.frozen(kw_only=True)
class ConvShape:
    """A forward convolution of n images. As in CK, c and k are the channels of one group."""

    n: int = attrs.field(validator=_in_range)
    c: int = attrs.field(validator=_in_range)
    k: int = attrs.field(validator=_in_range)
    groups: int = attrs.field(default=1, validator=_in_range)
    image: tuple[int, ...] = attrs.field(converter=_as_tuple, validator=_in_range)
    filter: tuple[int, ...] = _axes()
    stride: tuple[int, ...] = _axes(1)
    pad: tuple[int, ...] = _axes(0)
    dilation: tuple[int, ...] = _axes(1)

    def __attrs_post_init__(self) -> None:
        if min(self.output) < 1:
            raise CkGenError("the filter is larger than the padded image")
        self.gemm  # noqa: B018  (validates it)

    @property
    def output(self) -> tuple[int, ...]:
        axes = zip(self.image, self.filter, self.stride, self.pad, self.dilation, strict=True)
        return tuple((i + 2 * p - d * (f - 1) - 1) // s + 1 for i, f, s, p, d in axes)

    @functools.cached_property
    def gemm(self) -> GemmShape:
        """The product that CK turns it into."""
        rows, depth = self.n * math.prod(self.output), self.c * math.prod(self.filter)
        return GemmShape(rows, self.k, depth, self.groups)

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        return {
            "C": self.c,
            "K": self.k,
            "G * C": self.groups * self.c,
            "C * filter": self.gemm.k,
            "input pixels": math.prod(self.image),
            "output pixels": math.prod(self.output),
        }

    def columns(self) -> dict[str, object]:
        per_axis = ("image", "filter", "stride", "pad", "dilation")
        return {"G": self.groups, "N": self.n, "C": self.c, "K": self.k} | {
            name: "x".join(map(str, getattr(self, name))) for name in per_axis
        }

    def __str__(self) -> str:
        return " ".join(f"{name}={size}" for name, size in self.columns().items())


Shape = GemmShape | ConvShape


def read_shapes(path: StrPath) -> list[Shape]:
    """The shapes in a CSV file, in its order. See docs/workloads.md."""
    rows = read_rows(Path(path), _LAYOUTS)
    shapes: list[Shape] = [_conv_shape(row) if _is_conv(row) else gemm_shape(row) for row in rows]
    if not shapes:
        raise CkGenError("lists no shape", Location(str(path)))
    return shapes


def gemm_shape(row: CsvRow) -> GemmShape:
    with errors_at(row.location):
        m, n, k = map(row.number, "MNK")
        batch = row.number("B", "batch", default=1)
        return GemmShape(m, n, k, batch, row.number("split_k", "KBatch", default=1))


def _is_conv(row: CsvRow) -> bool:
    return all(map(row.has, _LAYOUTS[1]))


def _conv_shape(row: CsvRow) -> ConvShape:
    axes = [axis for axis, window in _FILTER_AXES.items() if row.text(axis, window)] or ["W"]
    known = {f"{name}{end}" for name in _SETTINGS for end in ("", "_d", "_h", "_w")}
    for name in row.header.places.keys() - known:
        if re.search("stride|pad|dilat", name):
            raise CkGenError(f"unknown column '{name}'{suggest(name, sorted(known))}", row.location)
    with errors_at(row.location):
        return ConvShape(
            n=row.number("N"),
            c=row.number("C"),
            k=row.number("K"),
            groups=row.number("G", "groups", default=1),
            image=[row.number(axis) for axis in axes],
            filter=tuple(row.number(_FILTER_AXES[axis]) for axis in axes),
            **{name: _setting(row, name, axes) for name in _SETTINGS},
        )


def _setting(row: CsvRow, name: str, axes: list[str]) -> tuple[int, ...]:
    if re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9})+", text := row.text(name)):
        return tuple(map(int, text.split("x")))
    for_all = row.number(name, default=_SETTINGS[name])
    return tuple(row.number(f"{name}_{axis}", default=for_all) for axis in axes)


def require_shape(shape: object, *kinds: type) -> None:
    if not isinstance(shape, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise UsageError(f"a shape here is a {wanted}, not a {type(shape).__name__}")
