"""The sizes of a grouped GEMM."""

import functools
from typing import Any, ClassVar

import attrs

from ck_gen.errors import CkGenError
from ck_gen.io.tables import CsvRow
from ck_gen.limits.common import divide_up
from ck_gen.problems.gemm.shape import LEADING_DIMENSIONS
from ck_gen.problems.shape import GemmSizes, Shape, Sizes, in_range, not_compared, one_number

_AXES = ("M", "N", "K")
_GROUPS = {f"{axis.lower()}_groups": axis for axis in _AXES}


def _axis(name: object) -> str:
    if str(name).upper() not in _AXES:
        raise CkGenError(f"ragged must be M, N or K, not {name!r}")
    return str(name).upper()


@attrs.frozen
class GroupedGemmShape(Shape):
    """GEMMs that divide the size `ragged` among them, in parts that are known only on the GPU."""

    op: ClassVar = "grouped_gemm"
    columns: ClassVar = (*_AXES, *_GROUPS, "gap")
    required_columns: ClassVar = _AXES
    telling_columns: ClassVar = tuple(_GROUPS)
    stride_columns: ClassVar = ("gap",)
    usual_layouts: ClassVar = ("rcr", "rrr", "crr", "ccr")
    size_form: ClassVar = "MxNxK,m_groups= (or n_groups= or k_groups=)[,gap=]"
    positional_sizes: ClassVar = _AXES

    m: int = attrs.field(validator=in_range())
    n: int = attrs.field(validator=in_range())
    k: int = attrs.field(validator=in_range())
    groups: int = attrs.field(validator=in_range())
    ragged: str = attrs.field(default="M", converter=_axis)
    gap: int | None = not_compared(None, validator=attrs.validators.optional(in_range(least=0)))
    """The elements that follow each line of each matrix."""

    @classmethod
    def from_row(cls, row: CsvRow, **keywords: Any) -> "GroupedGemmShape":
        filled = (*_AXES, *filter(row.text, (*_GROUPS, "gap")))
        return cls._of({name: row.number(name) for name in filled}, **keywords)

    @classmethod
    def from_sizes(cls, given: Sizes, defaults: Sizes) -> "GroupedGemmShape":
        sizes = {axis: defaults[axis] for axis in _AXES} | dict(given)
        if sizes.keys().isdisjoint(_GROUPS):
            sizes["m_groups"] = defaults["m_groups"]
        return cls._of({name: one_number(sizes, name) for name in sizes})

    @classmethod
    def _of(cls, sizes: dict[str, int], **keywords: Any) -> "GroupedGemmShape":
        if len(named := sizes.keys() & _GROUPS) != 1:
            raise CkGenError(f"a grouped GEMM has just one of {', '.join(_GROUPS)}")
        (name,), (m, n, k) = named, (sizes[axis] for axis in _AXES)
        return cls(m, n, k, sizes[name], _GROUPS[name], gap=sizes.get("gap"), **keywords)

    def named_sizes(self, split_k: int | None = None) -> dict[str, object]:
        return {**self.sizes, f"{self.ragged.lower()}_groups": self.groups, **self.strides}

    def __str__(self) -> str:
        others = [f"{name}={size}" for name, size in self.named_sizes().items()][len(_AXES) :]
        return " ".join([f"{self.m}x{self.n}x{self.k}", *others])

    @property
    def sizes(self) -> dict[str, int]:
        return {"M": self.m, "N": self.n, "K": self.k}

    @functools.cached_property
    def gemms(self) -> tuple[GemmSizes]:
        """As if the groups were equal."""
        groups = min(self.groups, self.dynamic_size)
        m, n, k = (self.sizes | {self.ragged: divide_up(self.dynamic_size, groups)}).values()
        return (GemmSizes(m, n, k, groups),)

    @functools.cached_property
    def extents(self) -> dict[str, int]:
        """A group may be of any size, so the ragged one counts as 1."""
        return self.sizes | {self.ragged: 1} | dict.fromkeys(LEADING_DIMENSIONS, self.gap or 0)

    @property
    def dynamic_size(self) -> int:
        return self.sizes[self.ragged]

    @property
    def layer(self) -> tuple[int, ...]:
        """The ragged size counts as 0."""
        return *(self.sizes | {self.ragged: 0}).values(), self.groups

    @property
    def strides(self) -> dict[str, int]:
        return {"gap": self.gap} if self.gap else {}

    def packed(self) -> "GroupedGemmShape":
        return attrs.evolve(self, gap=None)

    @property
    def largest_tensor(self) -> int:
        """The one that lacks the ragged size is there for each group."""
        sizes = self.sizes
        return max(
            sizes[rows] * sizes[columns] * (1 if self.ragged in (rows, columns) else self.groups)
            for rows, columns in ("MK", "NK", "MN")
        )
