"""What an instance computes, apart from how.

A family gives a signature, and a shape asks for one. Two instances with the same signature take the
same bytes and give the same result, up to the rounding of the output.
"""

import functools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import LINEAR_EPILOGUES, brief, is_provided, layout_text
from ck_gen.problems.dtypes import DataType, data_type, without_fp8_kind

DRole = Literal["a_scales", "b_scales", "bias", "ds"]
STEPS = {"moe": ("geglu", "doweight_stage1", "stage1", "stage2")}
"""For an op whose kernels have more forms than their epilogue tells, the words that name them."""
_NAMED_ORDERS = {"conv_bwd_data": "cba", "conv_bwd_weight": "bca"}


def named_order(op: str) -> str:
    """The order in which a `dtype` and a `layout` name the operands A, B and C.

    In each direction of a convolution, they name the input, the weights and the output.
    """
    return _NAMED_ORDERS.get(op, "abc")


class Scales(NamedTuple):
    """The factors of A or B: one for each block of rows (M or N) and of K."""

    dtype: DataType
    rows: int
    """0 if one factor serves all rows, as for `k`."""
    k: int
    layout: str = ""
    """Empty if a row has no more than one factor."""


MX_SCALES = Scales(data_type("e8m0"), 1, 32, "Shuffled")
"""A power of two for each 32 elements of a row, in the order in which the lanes take them."""


class Permuted(NamedTuple):
    """B lies in blocks along K, each of which holds all of its columns."""

    k: int


class Preshuffled(NamedTuple):
    """B lies as a wave's registers hold it: `n` columns, each with `k` adjacent elements."""

    n: int
    k: int


@attrs.frozen
class Operand:
    dtype: DataType
    layout: str
    """CK's name, such as `Row` or `NHWGC`."""
    blocks: Permuted | Preshuffled | None = None
    scales: Scales | None = None
    elementwise: str = "PassThrough"
    """What is applied to an input before it is multiplied."""
    computed_as: DataType | None = None
    """The type that an input is converted to, if that changes the result or the bytes to pass."""


@attrs.frozen
class Epilogue:
    """What turns a sum, and an element of each D, into an element of the output."""

    name: str = "PassThrough"
    is_linear: bool | None = attrs.field(default=True, eq=False)
    """Whether op(x + y) = op(x) + op(y), as split-K needs. None for one of the user's."""

    @classmethod
    def named(cls, name: str) -> "Epilogue":
        return cls(brief(name), name in LINEAR_EPILOGUES if is_provided(name) else None)


@attrs.frozen(cache_hash=True)
class Signature:
    """c = epilogue(op(a, b), ds).

    For a convolution, a is the input and b the weights. For its gradients, a is the gradient of the
    output, and b the weights or the input.
    """

    op: str
    """Such as `gemm` or `conv_fwd`."""
    a: Operand
    b: Operand
    c: Operand
    ds: tuple[Operand, ...] = ()
    epilogue: Epilogue = attrs.Factory(Epilogue)
    shuffled_as: DataType | None = None
    """The type that a sum is rounded to on its way out, if that is coarser than the output's."""
    steps: tuple[str, ...] = ()
    """Those of its op's `STEPS` that it has."""

    @property
    def is_plain(self) -> bool:
        """Whether its types and its layouts say all."""
        a, b, c = (Operand(each.dtype, each.layout) for each in (self.a, self.b, self.c))
        return self == Signature(self.op, a, b, c)

    @functools.cached_property
    def d_roles(self) -> tuple[DRole, ...]:
        """What each D is to a caller. CK names a fused epilogue after its steps, in their order."""
        roles: list[DRole] = []
        name = self.epilogue.name if self.epilogue.is_linear is not None else ""
        kinds = [(d.dtype.name, d.layout) for d in self.ds]
        if name.startswith("MultiplyMultiply") and kinds[:2] == [("f32", "Row"), ("f32", "Col")]:
            roles += ["b_scales", "a_scales"]
            name = name.removeprefix("MultiplyMultiply")
        others = self.ds[len(roles) :]
        if name.startswith("Add") and [d.layout for d in others] == [bias_layout(self.c.layout)]:
            roles.append("bias")
        roles += ["ds" for _ in self.ds[len(roles) :]]
        return tuple(roles)

    @functools.cached_property
    def layout(self) -> str:
        """As tables have it: `rcr`, or `NHWGC/GKYXC/NHWGK`."""
        return layout_text([each.layout for each in self._named_operands()])

    @functools.cached_property
    def dtype(self) -> str:
        """All but the op and the layout, as in `f16+Relu`. docs/formats.md has the grammar."""
        return "+".join(self._words())

    def dtype_on(self, gpu: Gpu) -> str:
        """As tuned tables and `dispatch` have it, where `f8` means the GPU's own kind."""
        return without_fp8_kind(self.dtype, gpu.fp8)

    def _named_operands(self) -> list[Operand]:
        return [getattr(self, name) for name in named_order(self.op)]

    def _words(self) -> Iterator[str]:
        a, b = self.a, self.b
        yield _one_or_each(*(each.dtype for each in self._named_operands()))
        computed = _one_or_each(a.computed_as or a.dtype, b.computed_as or b.dtype)
        if computed == "tf32" and a.computed_as:  # stored tables have it here, and any other last
            yield computed
        if isinstance(b.blocks, Permuted):
            yield f"permute_b{b.blocks.k}"
        for role, operand in (("a", a), ("b", b)):
            if operand.elementwise != "PassThrough":
                yield f"{role}_op:{operand.elementwise}"
        if self.epilogue != Epilogue():
            yield self.epilogue.name
        yield from (d.dtype.name for d in self.ds)
        yield from (d.layout for d in self.ds)
        if a.scales and b.scales:
            yield from _scale_words(a.scales, b.scales)
        if isinstance(b.blocks, Preshuffled):
            yield f"preshuffled{b.blocks.n}x{b.blocks.k}"
        if (a.computed_as or b.computed_as) and computed != "tf32":
            yield computed
        if self.shuffled_as:
            yield f"shuffle:{self.shuffled_as}"
        yield from self.steps

    def __str__(self) -> str:
        return f"{self.op} {self.dtype} {self.layout}"


def bias_layout(c_layout: str) -> str:
    """CK reads a D before it puts the channels of an output first, so there a bias has its own."""
    return "G_K" if c_layout.startswith("NGK") else c_layout


def _one_or_each(*dtypes: DataType) -> str:
    return "/".join(map(str, dtypes if len(set(dtypes)) > 1 else dtypes[:1]))


def _scale_words(of_a: Scales, of_b: Scales) -> Iterator[str]:
    if of_a.k:
        yield f"scale{of_a.rows}x{of_b.rows}x{of_a.k}"
    else:
        yield "rowwise" if of_a.rows else "tensorwise"
    if {of_a.dtype.name, of_b.dtype.name} != {"f32"}:
        yield from (of_a.dtype.name, of_b.dtype.name)
