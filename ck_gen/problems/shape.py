"""The base of every shape: the sizes of a problem, and the signature that it asks for."""

import abc
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import problem_layout
from ck_gen.errors import CkGenError, UsageError
from ck_gen.io.tables import CsvRow
from ck_gen.problems.signature import Signature
from ck_gen.problems.signature_text import normal_dtype, parse_signature

S = TypeVar("S", bound="Shape")
Sizes = Mapping[str, int | tuple[int, ...]]
"""By the names that `--size` has for them."""
_WIDEST_VECTOR = 64


class GemmSizes(NamedTuple):
    """A batch of GEMMs, each of an m x k and a k x n matrix."""

    m: int
    n: int
    k: int
    batch: int = 1


def in_range(least: int = 1) -> Any:
    """The validator of a size, or of one for each axis. CK counts in 32 bits."""

    def check(shape: object, field: "attrs.Attribute[Any]", value: object) -> None:
        for size in value if isinstance(value, tuple) else (value,):
            if type(size) is not int or not least <= size < 2**31:
                wanted = f"from {least} to {2**31 - 1}" if type(size) is int else "an int"
                raise CkGenError(f"{field.alias} must be {wanted}, not {size!r}")

    return check


def not_compared(default: Any, **options: Any) -> Any:
    """A keyword that `==` ignores: shapes are equal if their op and their sizes are."""
    return attrs.field(default=default, kw_only=True, eq=False, **options)


def requested_split() -> Any:
    """The field for the parts into which a shape asks K to be split. None leaves that open."""
    is_valid = attrs.validators.optional(in_range())
    return attrs.field(default=None, validator=is_valid, eq=lambda parts: parts or 1)


def split_in(row: CsvRow) -> int | None:
    return row.number("split_k", "KBatch") if row.text("split_k", "KBatch") else None


@attrs.frozen(kw_only=True)
class Shape(abc.ABC):
    op: ClassVar[str]
    """What the column `op` has for it."""
    columns: ClassVar[tuple[str, ...]]
    """Those that `cells` may have, in the order of a table."""
    required_columns: ClassVar[tuple[str, ...]]
    stride_columns: ClassVar[tuple[str, ...]] = ()
    """Those that leave gaps in its tensors, and that a tuned table doesn't have."""
    column_synonyms: ClassVar[Mapping[str, str]] = {}
    """Other headers for those columns, in lower case."""
    needs_op_column: ClassVar[bool] = True
    """If not, a row without an op is of this kind when it fills the required columns."""
    telling_columns: ClassVar[tuple[str, ...]] = ()
    """A row without an op is also of this kind when it fills one of these."""
    usual_layouts: ClassVar[tuple[str, ...]] = ()
    """Those in which instances are derived for a shape that leaves its layout open."""
    size_form: ClassVar[str]
    """How `--size` takes it, for messages."""
    positional_sizes: ClassVar[tuple[str, ...]] = ()
    """The sizes that `--size` takes without their names, as in 128x128x64."""

    dtype: str = not_compared("", converter=attrs.converters.pipe(str, normal_dtype))
    """The types and whatever else the signature has. Empty for any, as is `layout`."""
    layout: str = not_compared("", converter=problem_layout)
    calls: int = not_compared(1, validator=in_range())
    name: str = not_compared("", repr=False)
    """What its user calls it, for reports."""

    # As text.

    @classmethod
    @abc.abstractmethod
    def from_row(cls: type[S], row: CsvRow, **keywords: Any) -> S:
        """`keywords` are the fields that every shape has."""

    def cells(self, split_k: int | None = None) -> dict[str, object]:
        """By column, what `from_row` reads back. `split_k` is a choice that is to go with it."""
        return self.named_sizes(split_k)

    @classmethod
    @abc.abstractmethod
    def from_sizes(cls: type[S], given: Sizes, defaults: Sizes) -> S:
        """From `--size`, with an instance's defaults for the sizes that it leaves out."""

    @abc.abstractmethod
    def named_sizes(self, split_k: int | None = None) -> dict[str, object]:
        """As `--size`, the driver and the reports have them."""

    def __str__(self) -> str:
        return " ".join(f"{name}={size}" for name, size in self.named_sizes().items())

    @property
    def brief(self) -> str:
        """What a chart has room for. It may leave out sizes."""
        return str(self)

    # For ranking and for tuned tables.

    @property
    @abc.abstractmethod
    def gemms(self) -> tuple[GemmSizes, ...]:
        """The GEMMs that CK turns it into."""

    @property
    @abc.abstractmethod
    def extents(self) -> Mapping[str, int]:
        """By name, what an instance may need to be a multiple of something."""

    @property
    def alignment(self) -> tuple[int, ...]:
        """For each of its extents, the widest vector that divides it."""
        return tuple(math.gcd(size, _WIDEST_VECTOR) for size in self.extents.values())

    @property
    @abc.abstractmethod
    def dynamic_size(self) -> int:
        """The one size that changes from call to call of a model's layer."""

    @property
    @abc.abstractmethod
    def layer(self) -> tuple[int, ...]:
        """The sizes that don't. Every shape of a kind has equally many."""

    @property
    def requested_split_k(self) -> int | None:
        """None leaves the split to the ranking."""
        return None

    @property
    def strides(self) -> Mapping[str, int]:
        """The fields that leave gaps in its tensors, as far as they were given."""
        return {}

    def packed(self: S) -> S:
        """Without gaps, and without a requested split."""
        return self

    def in_parts(self: S, parts: int) -> S | None:
        """What computes so many equal parts of K in one launch, if anything does."""
        return None

    # For `verify`.

    @property
    @abc.abstractmethod
    def largest_tensor(self) -> int:
        """In elements."""

    @property
    def multiplications(self) -> int:
        return sum(m * n * k * batch for m, n, k, batch in self.gemms)

    # Its signature.

    def signature(self, gpu: Gpu, layout: str = "") -> Signature:
        """What it asks for, in this layout if it has none in full."""
        return parse_signature(self.op, self.dtype, layout or self.layout, gpu.fp8)

    def stages(self: S) -> list[S]:
        """The shape once for each instance that it takes, with the `dtype` of that."""
        return [self]

    def signatures(self, gpu: Gpu, layout: str = "") -> list[Signature]:
        return [stage.signature(gpu, layout) for stage in self.stages()]

    def has_layout(self, layout: str) -> bool:
        """A shape may leave its layout open, or name only that of its input."""
        return not self.layout or f"{layout}/".startswith(f"{self.layout}/")

    def asks_for(self, given: Signature, gpu: Gpu) -> bool:
        if self.op != given.op or not self.has_layout(given.layout):
            return False
        return not self.dtype or given in self.signatures(gpu, given.layout)

    @property
    def label(self) -> str:
        """Its sizes, and its op, type and layout as far as those say more."""
        op = self.op if self.needs_op_column else ""
        return " ".join(filter(None, (op, str(self), self.dtype, self.layout)))


def piece_sizes(size: int, piece: int) -> list[int]:
    """Those that pieces of a size have: `piece`, and that of a smaller last one."""
    return [piece, size % piece] if size % piece else [piece]


def require_shape(shape: object) -> None:
    if not isinstance(shape, Shape):
        raise UsageError(f"expected a shape, such as a GemmShape, not a {type(shape).__name__}")


def merged(shapes: Shape | Iterable[Shape]) -> list[Shape]:
    """Each problem once, with the sum of its calls."""
    first: dict[object, Shape] = {}
    calls: Counter[object] = Counter()
    for shape in shapes if isinstance(shapes, Iterable) else [shapes]:
        require_shape(shape)
        key = shape, shape.dtype, shape.layout, shape.requested_split_k, *shape.strides.items()
        first.setdefault(key, shape)
        calls[key] += shape.calls
    return [attrs.evolve(shape, calls=calls[key]) for key, shape in first.items()]


def one_number(sizes: Sizes, name: str) -> int:
    size = sizes[name]
    if isinstance(size, tuple):
        raise CkGenError(f"the size {name} is one number")
    return size
