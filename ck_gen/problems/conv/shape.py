"""The sizes of a convolution."""

import functools
import math
import re
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

import attrs

from ck_gen.ck.names import conv_layout
from ck_gen.errors import CkGenError, suggest
from ck_gen.io.tables import CsvRow
from ck_gen.limits.conv_tensors import Piece, Slide
from ck_gen.problems.shape import GemmSizes, Shape, Sizes, in_range, not_compared, one_number

# The column of the filter's size, for each column of the image's.
_FILTER_AXES = {"D": "Z", "H": "Y", "W": "X"}
_SETTINGS = {"stride": 1, "pad": 0, "dilation": 1}
_SETTING_COLUMNS = sorted(name + axis for name in _SETTINGS for axis in ("", "_d", "_h", "_w"))
C = TypeVar("C", bound="ConvShape")
_PER_AXIS = ("image", "filter", *_SETTINGS)


def _as_tuple(value: int | Iterable[int]) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else tuple(value)


def _for_each_axis(value: int | Iterable[int], shape: Any) -> tuple[int, ...]:
    sizes = _as_tuple(value)
    axes = len(shape.image)
    if len(sizes) not in (1, axes):
        raise CkGenError(f"the image has {axes} axes, so {sizes} doesn't fit it")
    return sizes if len(sizes) == axes else sizes * axes


def _per_axis(default: Any = attrs.NOTHING, least: int = 1) -> Any:
    converter = attrs.Converter(_for_each_axis, takes_self=True)
    return attrs.field(default=default, converter=converter, validator=in_range(least))


@attrs.frozen(kw_only=True)
class ConvShape(Shape):
    """A convolution of n images. As in CK, c and k are the channels of one group."""

    op: ClassVar[str] = "conv_fwd"
    columns: ClassVar[tuple[str, ...]] = (
        "G",
        "N",
        "C",
        "K",
        *_FILTER_AXES,
        *_FILTER_AXES.values(),
        *_SETTINGS,
    )
    required_columns: ClassVar = ("N", "C", "K", "W", "X")
    column_synonyms: ClassVar = dict.fromkeys(("groups", "group", "group_count"), "G")
    needs_op_column: ClassVar = False
    usual_layouts: ClassVar = tuple(
        conv_layout(axes, channels_last=last) for axes in (1, 2, 3) for last in (True, False)
    )
    size_form: ClassVar = "G=,N=,C=,K=,image=,filter=,stride=,pad=,dilation=,gap="

    n: int = attrs.field(validator=in_range())
    c: int = attrs.field(validator=in_range())
    k: int = attrs.field(validator=in_range())
    groups: int = attrs.field(default=1, validator=in_range())
    image: tuple[int, ...] = attrs.field(converter=_as_tuple, validator=in_range())
    filter: tuple[int, ...] = _per_axis()
    stride: tuple[int, ...] = _per_axis(1)
    pad: tuple[int, ...] = _per_axis(0, least=0)
    dilation: tuple[int, ...] = _per_axis(1)
    gap: int = not_compared(0, validator=in_range(least=0))
    """The unused elements after each pixel of the input and of the output."""

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.image) <= 3:
            raise CkGenError(f"an image has 1, 2 or 3 axes, not {len(self.image)}")
        if min(self.output) < 1:
            raise CkGenError("the filter is larger than the padded image")
        if max(self.gemms[0]) >= 2**31:
            raise CkGenError("as a GEMM, it has a size of 2^31 or more")

    @classmethod
    def from_row(cls: type[C], row: CsvRow, **keywords: Any) -> C:
        # Other columns are ignored, but ignoring `padding` would give another convolution.
        for name in row.header.names:
            if re.search("stride|pad|dilat", name) and name not in _SETTING_COLUMNS:
                hint = suggest(name, _SETTING_COLUMNS if "_" in name else _SETTINGS)
                raise CkGenError(f"unknown column '{name}'{hint}")
        axes = [axis for axis, window in _FILTER_AXES.items() if row.text(axis, window)] or ["W"]
        return cls(
            n=row.number("N"),
            c=row.number("C"),
            k=row.number("K"),
            groups=row.number("G", *cls.column_synonyms, default=1),
            image=[row.number(axis) for axis in axes],
            filter=tuple(row.number(_FILTER_AXES[axis]) for axis in axes),
            stride=_setting(row, "stride", axes),
            pad=_setting(row, "pad", axes),
            dilation=_setting(row, "dilation", axes),
            **keywords,
        )

    def cells(self, split_k: int | None = None) -> dict[str, object]:
        cells = self.named_sizes(split_k)
        del cells["image"], cells["filter"]
        axes = list(_FILTER_AXES)[-len(self.image) :]
        for axis, size, window in zip(axes, self.image, self.filter, strict=True):
            cells |= {axis: size, _FILTER_AXES[axis]: window}
        return cells

    @classmethod
    def from_sizes(cls: type[C], given: Sizes, defaults: Sizes) -> C:
        """One number stands for every axis."""
        sizes: Any = {"gap": 0, **defaults, **given}
        image, axes = _as_tuple(sizes["image"]), len(_as_tuple(defaults["image"]))
        if len(image) not in (1, axes):
            raise CkGenError(f"the image must have {axes} axes, not {len(image)}")
        groups, n, c, k, gap = (one_number(sizes, name) for name in ("G", "N", "C", "K", "gap"))
        window = {name: sizes[name] for name in ("filter", *_SETTINGS)}
        return cls(
            groups=groups, n=n, c=c, k=k, image=image * (axes // len(image)), gap=gap, **window
        )

    def named_sizes(self, split_k: int | None = None) -> dict[str, object]:
        axes = {name: "x".join(map(str, getattr(self, name))) for name in _PER_AXIS}
        return {"G": self.groups, "N": self.n, "C": self.c, "K": self.k, **axes, **self.strides}

    @property
    def brief(self) -> str:
        """Such as `fwd 3x3/2 64→128 on 32x56x56`."""
        sizes = self.named_sizes()
        stride = f"/{max(self.stride)}" if max(self.stride) > 1 else ""
        groups = f"{self.groups} x " if self.groups > 1 else ""
        layer = f"{sizes['filter']}{stride} {groups}{self.c}→{self.k}"
        return f"{self.op.removeprefix('conv_')} {layer} on {self.n}x{sizes['image']}"

    @functools.cached_property
    def output(self) -> tuple[int, ...]:
        axes = zip(self.image, self.filter, self.stride, self.pad, self.dilation, strict=True)
        return tuple(
            (image + 2 * pad - dilation * (window - 1) - 1) // stride + 1
            for image, window, stride, pad, dilation in axes
        )

    @functools.cached_property
    def slides(self) -> Piece:
        pairs = zip(self.filter, self.dilation, strict=True)
        windows = [(taps - 1) * dilation + 1 for taps, dilation in pairs]
        sizes = self.image, self.output, self.pad, self.stride, windows, self.dilation
        return Piece(*[Slide(1, 1, 0, 1, 1)] * (3 - len(windows)), *map(Slide, *sizes))

    @functools.cached_property
    def gemms(self) -> tuple[GemmSizes]:
        """It has a row for each pixel of the output."""
        rows, depth = self.n * math.prod(self.output), self.c * math.prod(self.filter)
        return (GemmSizes(rows, self.k, depth, self.groups),)

    @functools.cached_property
    def extents(self) -> dict[str, int]:
        return self._extents()

    def _extents(self) -> dict[str, int]:
        return {
            "G": self.groups,
            "C": self.c,
            "K": self.k,
            "G * C": self.groups * self.c,
            "G * K": self.groups * self.k,
            "C * filter": self.c * math.prod(self.filter),
            "input pixels": math.prod(self.image),
            "output pixels": math.prod(self.output),
        }

    @property
    def dynamic_size(self) -> int:
        return self.n

    @functools.cached_property
    def layer(self) -> tuple[int, ...]:
        """An axis that the convolution lacks has zeros."""
        per_axis = [size for name in _PER_AXIS for size in (*getattr(self, name), 0, 0)[:3]]
        return self.groups, self.c, self.k, *per_axis

    @property
    def strides(self) -> dict[str, int]:
        return {"gap": self.gap} if self.gap else {}

    def packed(self: C) -> C:
        return attrs.evolve(self, gap=0)

    @functools.cached_property
    def used_elements(self) -> tuple[int, int, int]:
        """Of the input, the weights and the output. A stride may pass over pixels of the input."""
        pixels, taps = math.prod(self.output), math.prod(self.filter)
        read = min(math.prod(self.image), pixels * taps)
        images = self.groups * self.n
        return (
            images * self.c * read,
            self.groups * self.k * self.c * taps,
            images * self.k * pixels,
        )

    @property
    def largest_tensor(self) -> int:
        image = max(self.c * math.prod(self.image), self.k * math.prod(self.output))
        return self.groups * max(self.n * image, self.k * self.c * math.prod(self.filter))


def _setting(row: CsvRow, name: str, axes: list[str]) -> tuple[int, ...]:
    """A stride, pad or dilation: `2` for all axes, `2x1`, or columns such as `stride_h`."""
    text = row.text(name)
    if re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9})+", text):
        return tuple(map(int, text.split("x")))
    for_all = row.number(name, default=_SETTINGS[name])
    return tuple(row.number(f"{name}_{axis}", default=for_all) for axis in axes)
