"""The sizes of problems."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import attrs

from ck_gen.ck.names import problem_layout, problem_types
from ck_gen.errors import CkGenError, UsageError

LEADING_DIMENSIONS = ("lda", "ldb", "ldc")
MAY_BE_ZERO = ("pad", "gap", *LEADING_DIMENSIONS)


def _in_range(shape: object, field: "attrs.Attribute[Any]", value: object) -> None:
    least = 0 if field.name in MAY_BE_ZERO else 1
    sizes = value if isinstance(value, tuple) else (value,)
    for size in sizes:
        if type(size) is not int or not least <= size < 2**31:  # CK counts in 32 bits
            raise CkGenError(f"{field.alias} must be from {least} to {2**31 - 1}, not {size!r}")


_in_range_if_given = attrs.validators.optional(_in_range)


def _remark(default: Any, **options: Any) -> Any:
    """A field that says how a size is used. Shapes are equal if their sizes are."""
    return attrs.field(default=default, kw_only=True, eq=False, **options)


@attrs.frozen
class GemmShape:
    """A batch of products of an m x k and a k x n matrix."""

    kind: ClassVar[str] = "gemm"
    per_axis: ClassVar[tuple[str, ...]] = ()

    m: int = attrs.field(validator=_in_range)
    n: int = attrs.field(validator=_in_range)
    k: int = attrs.field(validator=_in_range)
    batch: int = attrs.field(default=1, validator=_in_range)
    asked_split_k: int | None = attrs.field(
        default=None, alias="split_k", validator=_in_range_if_given, eq=lambda parts: parts or 1
    )
    """None leaves the split to the ranking."""
    lda: int | None = _remark(None, validator=_in_range_if_given)
    """The elements from one row of A to the next, or one column. None if A has no gaps."""
    ldb: int | None = _remark(None, validator=_in_range_if_given)
    ldc: int | None = _remark(None, validator=_in_range_if_given)
    dtype: str = _remark("", converter=problem_types)
    """Empty for any, as is `layout`."""
    layout: str = _remark("", converter=problem_layout)
    calls: int = _remark(1, validator=_in_range)

    @classmethod
    def from_columns(cls, sizes: Mapping[str, Any], spatial_dims: int) -> "GemmShape":
        given: Any = {name: sizes.get(name) for name in ("split_k", *LEADING_DIMENSIONS)}
        return cls(sizes["M"], sizes["N"], sizes["K"], sizes.get("B", 1), **given)

    @property
    def split_k(self) -> int:
        """The number of blocks that share the K of one tile: CK's `KBatch`."""
        return self.asked_split_k or 1

    @functools.cached_property
    def strides(self) -> dict[str, int]:
        """The leading dimensions that were given."""
        given = {name: getattr(self, name) for name in LEADING_DIMENSIONS}
        return {name: stride for name, stride in given.items() if stride is not None}

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        """What an instance may need to be a multiple of something."""
        return {"M": self.m, "N": self.n, "K": self.k}

    @property
    def gemm(self) -> "GemmShape":
        return self

    @property
    def inputs(self) -> int:
        """The one size that changes from call to call of a model's layer."""
        return self.m

    @property
    def layer(self) -> tuple[object, ...]:
        """The sizes that don't."""
        return self.n, self.k, self.batch

    def with_split_k(self, parts: int) -> "GemmShape":
        return self if parts == self.asked_split_k else attrs.evolve(self, split_k=parts)

    @property
    def largest_tensor(self) -> int:
        """In elements."""
        return self.batch * max(self.m * self.k, self.n * self.k, self.m * self.n)

    def columns(self) -> dict[str, object]:
        return {**self.sizes, "B": self.batch, "split_k": self.split_k, **self.strides}

    def __str__(self) -> str:
        text = f"{self.m}x{self.n}x{self.k}"
        if self.batch > 1:
            text += f" B={self.batch}"
        if self.split_k > 1:
            text += f" split_k={self.split_k}"
        return text + "".join(f" {name}={stride}" for name, stride in self.strides.items())


def _as_tuple(value: int | Iterable[int]) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else tuple(value)


def _per_axis(value: int | Iterable[int], shape: Any) -> tuple[int, ...]:
    sizes = _as_tuple(value)
    axes = len(shape.image)
    if len(sizes) not in (1, axes):
        raise CkGenError(f"the image has {axes} axes, so {sizes} doesn't fit it")
    return sizes if len(sizes) == axes else sizes * axes


def _axes(default: Any = attrs.NOTHING) -> Any:
    converter = attrs.Converter(_per_axis, takes_self=True)
    return attrs.field(default=default, converter=converter, validator=_in_range)


@attrs.frozen(kw_only=True)
class ConvShape:
    """A forward convolution of n images. As in CK, c and k are the channels of one group."""

    kind: ClassVar[str] = "conv"
    per_axis: ClassVar[tuple[str, ...]] = ("image", "filter", "stride", "pad", "dilation")
    """The sizes that have a value for each axis of the image."""

    n: int = attrs.field(validator=_in_range)
    c: int = attrs.field(validator=_in_range)
    k: int = attrs.field(validator=_in_range)
    groups: int = attrs.field(default=1, validator=_in_range)
    image: tuple[int, ...] = attrs.field(converter=_as_tuple, validator=_in_range)
    filter: tuple[int, ...] = _axes()
    stride: tuple[int, ...] = _axes(1)
    pad: tuple[int, ...] = _axes(0)
    dilation: tuple[int, ...] = _axes(1)
    gap: int = _remark(0, validator=_in_range)
    """The unused elements after each pixel of the input and of the output."""
    dtype: str = _remark("", converter=problem_types)
    """Empty for any, as is `layout`."""
    layout: str = _remark("", converter=problem_layout)
    calls: int = _remark(1, validator=_in_range)

    def __attrs_post_init__(self) -> None:
        if min(self.output) < 1:
            raise CkGenError("the filter is larger than the padded image")
        self.gemm  # noqa: B018  (it refuses a product beyond 32 bits)

    @classmethod
    def from_columns(cls, sizes: Mapping[str, Any], spatial_dims: int) -> "ConvShape":
        """One number stands for every axis."""
        image = _as_tuple(sizes["image"])
        if len(image) not in (1, spatial_dims):
            raise CkGenError(f"the image must have {spatial_dims} axes, not {len(image)}")
        return cls(
            groups=sizes["G"],
            n=sizes["N"],
            c=sizes["C"],
            k=sizes["K"],
            image=image * (spatial_dims // len(image)),
            gap=sizes.get("gap", 0),
            **{name: sizes[name] for name in ("filter", "stride", "pad", "dilation")},
        )

    @functools.cached_property
    def output(self) -> tuple[int, ...]:
        axes = zip(self.image, self.filter, self.stride, self.pad, self.dilation, strict=True)
        return tuple(
            (image + 2 * pad - dilation * (window - 1) - 1) // stride + 1
            for image, window, stride, pad, dilation in axes
        )

    @functools.cached_property
    def gemm(self) -> GemmShape:
        """The product that CK turns it into."""
        rows, depth = self.n * math.prod(self.output), self.c * math.prod(self.filter)
        return GemmShape(rows, self.k, depth, self.groups)

    @property
    def inputs(self) -> int:
        return self.n

    @property
    def layer(self) -> tuple[object, ...]:
        return self.groups, self.c, self.k, *(getattr(self, name) for name in self.per_axis)

    @property
    def asked_split_k(self) -> None:
        return None

    @property
    def strides(self) -> dict[str, int]:
        return {"gap": self.gap} if self.gap else {}

    def with_split_k(self, parts: int) -> "ConvShape":
        """No forward convolution splits K."""
        return self

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        return {
            "G": self.groups,
            "C": self.c,
            "K": self.k,
            "G * C": self.groups * self.c,
            "C * filter": self.gemm.k,
            "input pixels": math.prod(self.image),
            "output pixels": math.prod(self.output),
        }

    @property
    def largest_tensor(self) -> int:
        """In elements."""
        inputs = self.n * self.c * math.prod(self.image)
        return self.groups * max(inputs, self.k * self.gemm.k, self.k * self.gemm.m)

    def columns(self) -> dict[str, object]:
        axes = {name: "x".join(map(str, getattr(self, name))) for name in self.per_axis}
        return {"G": self.groups, "N": self.n, "C": self.c, "K": self.k, **axes, **self.strides}

    def __str__(self) -> str:
        return " ".join(f"{name}={size}" for name, size in self.columns().items())


Shape = GemmShape | ConvShape


def require_shape(shape: object, *kinds: type) -> None:
    if not isinstance(shape, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise UsageError(f"a shape here is a {wanted}, not a {type(shape).__name__}")


def merged(shapes: Shape | Iterable[Shape]) -> list[Shape]:
    """Each problem once, with the sum of its calls."""
    first: dict[object, Shape] = {}
    calls: Counter[object] = Counter()
    for shape in shapes if isinstance(shapes, Iterable) else [shapes]:
        require_shape(shape, GemmShape, ConvShape)
        key = shape, shape.dtype, shape.layout, shape.asked_split_k, *shape.strides.items()
        first.setdefault(key, shape)
        calls[key] += shape.calls
    return [attrs.evolve(shape, calls=calls[key]) for key, shape in first.items()]


def shape_label(shape: Shape) -> str:
    """Its sizes, and its type and layout if it has them."""
    return " ".join(filter(None, (str(shape), shape.dtype, shape.layout)))
