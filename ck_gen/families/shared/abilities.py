"""The small values through which a family answers the commands."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from ck_gen.problems.cost import Tile
from ck_gen.problems.shape import Sizes

MOST_DS = 8
"""The D tensors that a call of the launcher has room for."""
# The cost model can't tell pipelines apart. The first three win most in the measured tables.
_PIPELINES = ("v3", "v1", "v2", "v5", "v4")
_SPECIALIZATIONS = ("Filter1x1Stride1Pad0", "Filter1x1Pad0", "Filter3x3", "Default")


class Tuning(NamedTuple):
    """What ranks an instance among others that can run the same problem."""

    tile: Tile
    vectors: int
    """The product of the vector widths of A, B and C."""
    padded: str
    """The dimensions that may end in a partial tile, such as `MK`."""
    pipeline: str
    specialization: str = "Default"
    may_split_k: bool = False
    """Whether `select` may choose to split K, if `--max-split-k` allows it."""
    usual_split_k: int = 1
    """The most parts that it chooses without that option."""

    def with_tile(self, **changes: Any) -> "Tuning":
        return self._replace(tile=self.tile._replace(**changes))

    def most_parts(self, max_split_k: int | None) -> int:
        return (max_split_k or self.usual_split_k) if self.may_split_k else 1

    @property
    def precedence(self) -> tuple[int, ...]:
        """Of one tile's instances, first comes that which checks least and moves most at a time."""
        return (
            self.tile.loop != "v3",
            _place(self.specialization, _SPECIALIZATIONS),
            -self.vectors,
            _place(self.pipeline, _PIPELINES),
            len(self.padded),
        )


def _place(name: str, order: tuple[str, ...]) -> int:
    return order.index(name) if name in order else len(order)


class Habits(NamedTuple):
    """How CK's authors write a template's instances, where that differs between templates."""

    precedence: int = 0
    """Of the families that can compute a signature, the one with the lowest is derived."""
    is_for_gpu: bool = True
    takes_batch: bool = False
    passes_on_operations: bool = True
    """False if its kernels make their own element-wise operations, and ignore the caller's."""
    preshuffles_b: bool | None = False
    """B then bypasses LDS, and each wave loads columns of its own. None leaves it to a field."""
    loads_into_lds: bool = False
    """Whether its inputs get there without passing through registers."""
    instruction_sizes: tuple[int, ...] = (32, 16)
    """`m_per_xdl` and `n_per_xdl`, the preferred first."""
    k1_of_transposed: int = 4
    """The K1 of an input that is contiguous along M or N."""
    loaded_across_k: str = ""
    """The inputs, of `a` and `b`, that are so whatever their layouts are called."""
    has_one_k1: bool = False
    depths: tuple[float, ...] = ()
    """The multiples of the usual K in which every tile is derived, if it can't pad K."""
    lds_extra: tuple[int, ...] = (0, 1)
    """The padding of a tile in LDS, the preferred first."""
    writes_fp8: bool = True
    widest_outputs: Mapping[str, int] = {}
    """By output type, the widest `c_vector` that links, where that is a limit."""


class Limits(NamedTuple):
    """What `ck_gen.limits` needs to know of an instance, and of each of its D."""

    kernel: tuple[object, ...]
    """One of the named tuples there, as is each of `ds`."""
    ds: Sequence[tuple[object, ...]]
    guard: str
    """The C++ class that checks its calls, from its kind's guard.hpp.j2 in templates/problems."""
    guard_parameters: Sequence[str] = ()
    """That class's template arguments after the instance, in C++."""


class Launch(NamedTuple):
    """How the launcher calls an instance. Its kind's files are in templates/problems."""

    arguments: str
    """Those of `maker`, as members of the `Arguments` in call.hpp.j2 or kernels.hpp.j2."""
    operations: tuple[str, str, str]
    """Those on A, B and C, in C++."""
    parameters: tuple[object, ...]
    """The template arguments of that `Arguments`, such as the number of D."""
    needs: tuple[object, ...]
    """The fields of the `Needs` in launcher.j2."""
    takes_batch: bool = False
    adds_pieces: bool = False
    """Whether the launcher adds up the results of a problem's pieces, with add_parts.cpp.j2."""
    maker: str = "MakeArgumentPointer"
    """The instance's function that makes its argument."""


class Tensor(NamedTuple):
    """A tensor of a call. Each of its axes is a letter to which the driver gives a length."""

    dtype: str
    """In C++."""
    axes: str
    """The axes in the order in which the reference wants them."""
    order: str
    """The axes from the outermost in memory. Along one that is missing, the tensor repeats."""
    nibbles: str = ""
    """For int4, which of eight elements each half byte of a dword holds, from the lowest."""
    computed: str = ""
    """In C++, a type that holds an input as the matrix instruction gets it, if that is another."""
    minifloat: tuple[int, ...] = ()
    """For fp4 and fp6, the bits of the exponent and of the mantissa, and the elements of a pack."""


class Blocks(NamedTuple):
    """An axis that an input holds in blocks, along an outer axis and some inner ones."""

    axis: str
    outer: str
    inner: Mapping[str, int]
    """The length of each."""

    @property
    def length(self) -> int:
        return math.prod(self.inner.values())


class ScaleTensor(NamedTuple):
    """The factors of A or B: one for each block of rows and of K."""

    dtype: str
    """In C++."""
    rows: int
    """0 stands for all of a matrix, as for `k`."""
    k: int
    order: str
    """`RK` or `KR` for the axes from the outermost in memory, or `MX`."""


class Call(NamedTuple):
    """The tensors on which `verify` runs an instance, and its reference. All names are C++."""

    a: Tensor
    b: Tensor
    ds: tuple[Tensor, ...]
    c: Tensor
    a_op: str
    b_op: str
    c_op: str
    acc_dtype: str
    c_op_input: str
    """The type in which `c_op` receives a sum."""
    sizes: Sizes
    """The sizes that a user may set, with values that the instance can run."""
    strides: tuple[str, ...] = ()
    """Those that a user may set too."""
    blocks: tuple[Blocks, ...] = ()
    scales: tuple[ScaleTensor, ...] = ()
    """Those of A and of B, if the instance takes any."""
    part_dtype: str = ""
    """The type that each part of a split K is rounded to, if that is not the output's."""


@attrs.frozen
class KernelName:
    """A kernel function that runs a family's instances, as a profiler prints it.

    Its first template argument is one of CK's `Gridwise` classes, whose own arguments repeat most
    of the instance's values. `trace` reads those by the fields that their parameters stand for.
    """

    function: str
    """Such as `kernel_gemm_xdl_cshuffle_v3`. A variant that ends in `_2lds` counts too."""
    header: str
    """A header of CK that brings in the `Gridwise` class."""
    ignored: tuple[str, ...] = ()
    """The fields in which the kernel's value is not the instance's."""
    grid_word: str = ""
    """A pattern in the name of its `Gridwise` class, if another family has the same function."""
    own_parameters: tuple[tuple[str, str], ...] = ()
    """Those of that class that no other template has, each with its field."""

    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        """The fields, with those that follow from them or from the kernel's other arguments."""
        return fields

    def may_differ(self, fields: Mapping[str, str]) -> set[str]:
        """The fields that CK or its caller may have changed on the way to this kernel."""
        return set()
