"""The sizes of a layer of experts."""

import functools
from typing import Any, ClassVar

import attrs

from ck_gen.io.tables import CsvRow
from ck_gen.limits.moe import MoeLayer
from ck_gen.problems.shape import GemmSizes, Shape, Sizes, in_range, one_number

STAGES = ("stage1", "stage2")


@attrs.frozen
class MoeShape(Shape):
    """Tokens of `model_dim` elements, each of which takes `topk` experts of the width `inter_dim`.

    Its `dtype` asks for both stages, unless it names one. The columns are those of aiter's tables.
    """

    op: ClassVar = "moe"
    columns: ClassVar = ("token", "model_dim", "inter_dim", "expert", "topk")
    required_columns: ClassVar = columns
    telling_columns: ClassVar = ("inter_dim",)
    usual_layouts: ClassVar = ("rcr",)
    size_form: ClassVar = "token=,model_dim=,inter_dim=,expert=,topk="

    tokens: int = attrs.field(validator=in_range())
    model_dim: int = attrs.field(validator=in_range())
    inter_dim: int = attrs.field(validator=in_range())
    experts: int = attrs.field(validator=in_range())
    topk: int = attrs.field(validator=in_range())

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "layout", self.layout or self.usual_layouts[0])  # it has no other

    @classmethod
    def from_row(cls, row: CsvRow, **keywords: Any) -> "MoeShape":
        return cls(*map(row.number, cls.columns), **keywords)

    @classmethod
    def from_sizes(cls, given: Sizes, defaults: Sizes) -> "MoeShape":
        return cls(*(one_number({**defaults, **given}, name) for name in cls.columns))

    @property
    def sizes(self) -> MoeLayer:
        return MoeLayer(self.tokens, self.model_dim, self.inter_dim, self.experts, self.topk)

    def named_sizes(self, split_k: int | None = None) -> dict[str, object]:
        return dict(zip(self.columns, self.sizes, strict=True))

    @property
    def brief(self) -> str:
        return (
            f"{self.topk} of {self.experts} experts {self.tokens}x{self.model_dim}x{self.inter_dim}"
        )

    def stages(self) -> list["MoeShape"]:
        if not self.dtype or not set(STAGES).isdisjoint(self.dtype.lower().split("+")):
            return [self]
        return [attrs.evolve(self, dtype=f"{self.dtype}+{stage}") for stage in STAGES]

    @functools.cached_property
    def gemms(self) -> tuple[GemmSizes, GemmSizes]:
        """One for each expert that gets a token, if the tokens choose at random."""
        taken = min(self.topk, self.experts)  # the others are on other GPUs
        busy = round(self.experts * (1 - (1 - taken / self.experts) ** self.tokens))
        rows = round(self.tokens * taken / busy)
        return (
            GemmSizes(rows, 2 * self.inter_dim, self.model_dim, busy),
            GemmSizes(rows, self.model_dim, self.inter_dim, busy),
        )

    @property
    def extents(self) -> dict[str, int]:
        """The launcher pads both widths, so no vector depends on them."""
        return {}

    @property
    def dynamic_size(self) -> int:
        return self.tokens

    @property
    def layer(self) -> tuple[int, ...]:
        return self.sizes[1:]

    @property
    def largest_tensor(self) -> int:
        """Of the weights, only those count that a token may take."""
        rows = self.tokens * self.topk
        weights = min(rows, self.experts) * 2 * self.inter_dim * self.model_dim
        return max(weights, rows * max(self.inter_dim, self.model_dim))
