"""The sizes of a GEMM."""

import functools
from typing import Any, ClassVar

import attrs

from ck_gen.io.tables import CsvRow
from ck_gen.problems.shape import (
    GemmSizes,
    Shape,
    Sizes,
    in_range,
    not_compared,
    one_number,
    requested_split,
    split_in,
)

LEADING_DIMENSIONS = ("lda", "ldb", "ldc")
_NO_GAPS = ("", "0", "-1")  # as benchmarks write it


def _leading_dimension() -> Any:
    return not_compared(None, validator=attrs.validators.optional(in_range(least=0)))


@attrs.frozen
class GemmShape(Shape):
    """A batch of GEMMs, each of an m x k and a k x n matrix."""

    op: ClassVar = "gemm"
    columns: ClassVar = ("M", "N", "K", "B", "split_k", *LEADING_DIMENSIONS)
    required_columns: ClassVar = ("M", "N", "K")
    stride_columns: ClassVar = LEADING_DIMENSIONS
    column_synonyms: ClassVar = {
        "batch": "B",
        "batch_size": "B",
        "batch_count": "B",
        "kbatch": "split_k",
    }
    needs_op_column: ClassVar = False
    usual_layouts: ClassVar = ("rcr", "rrr", "crr", "ccr")
    size_form: ClassVar = "MxNxK[xB][,split_k=,lda=,ldb=,ldc=]"
    positional_sizes: ClassVar = ("M", "N", "K", "B")

    m: int = attrs.field(validator=in_range())
    n: int = attrs.field(validator=in_range())
    k: int = attrs.field(validator=in_range())
    batch: int = attrs.field(default=1, validator=in_range())
    _split_k: int | None = requested_split()
    lda: int | None = _leading_dimension()
    """The elements from one row of A to the next, or one column. None if A has no gaps."""
    ldb: int | None = _leading_dimension()
    ldc: int | None = _leading_dimension()

    @classmethod
    def from_row(cls, row: CsvRow, **keywords: Any) -> "GemmShape":
        # Those of a BLAS benchmark's table belong to column-major matrices.
        names = () if row.has("transB") else LEADING_DIMENSIONS
        keywords |= {name: row.number(name) for name in names if row.text(name) not in _NO_GAPS}
        return cls(
            m=row.number("M"),
            n=row.number("N"),
            k=row.number("K"),
            batch=row.number("B", "batch", "batch_size", "batch_count", default=1),
            split_k=split_in(row),
            **keywords,
        )

    def cells(self, split_k: int | None = None) -> dict[str, object]:
        return self.named_sizes() | {"split_k": split_k or self._split_k or ""}

    @classmethod
    def from_sizes(cls, given: Sizes, defaults: Sizes) -> "GemmShape":
        sizes = {"B": 1, **defaults, **given}
        numbers: Any = {name: one_number(sizes, name) for name in sizes}
        m, n, k, batch = map(numbers.pop, cls.positional_sizes)
        return cls(m, n, k, batch, **numbers)

    def named_sizes(self, split_k: int | None = None) -> dict[str, object]:
        sizes = {"M": self.m, "N": self.n, "K": self.k, "B": self.batch}
        return {**sizes, "split_k": split_k or self.split_k, **self.strides}

    def __str__(self) -> str:
        text = f"{self.m}x{self.n}x{self.k}"
        if self.batch > 1:
            text += f" B={self.batch}"
        if self.split_k > 1:
            text += f" split_k={self.split_k}"
        return text + "".join(f" {name}={stride}" for name, stride in self.strides.items())

    @property
    def split_k(self) -> int:
        """The number of blocks that are to share the K of one tile: CK's `KBatch`."""
        return self._split_k or 1

    @property
    def requested_split_k(self) -> int | None:
        return self._split_k

    @functools.cached_property
    def gemms(self) -> tuple[GemmSizes]:
        return (GemmSizes(self.m, self.n, self.k, self.batch),)

    @functools.cached_property
    def extents(self) -> dict[str, int]:
        """A leading dimension without gaps counts as 0, which every vector divides."""
        strides = dict.fromkeys(LEADING_DIMENSIONS, 0) | self.strides
        return {"M": self.m, "N": self.n, "K": self.k, **strides}

    @property
    def dynamic_size(self) -> int:
        return self.m

    @property
    def layer(self) -> tuple[int, int, int]:
        return self.n, self.k, self.batch

    @functools.cached_property
    def strides(self) -> dict[str, int]:
        given = {name: getattr(self, name) for name in LEADING_DIMENSIONS}
        return {name: stride for name, stride in given.items() if stride is not None}

    def packed(self) -> "GemmShape":
        return attrs.evolve(self, split_k=None, lda=None, ldb=None, ldc=None)

    def in_parts(self, parts: int) -> "GemmShape | None":
        """Each part of K is a matrix of a batch. Its output has no gaps."""
        if self.batch > 1 or self.k % parts:
            return None
        return GemmShape(self.m, self.n, self.k // parts, parts, lda=self.lda, ldb=self.ldb)

    @property
    def largest_tensor(self) -> int:
        return self.batch * max(self.m * self.k, self.n * self.k, self.m * self.n)
