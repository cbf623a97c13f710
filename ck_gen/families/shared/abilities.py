"""The small values through which a family answers the commands."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs


class Tile(NamedTuple):
    """What the cost model knows of an instance."""

    threads: int
    m: int
    n: int
    k: int
    a_bytes: float
    b_bytes: float
    c_bytes: float
    vector_bytes: float = 16
    """The bytes that one load takes, of A or of B, whichever is less."""


class Tuning(NamedTuple):
    """What ranks an instance among others that can run the same problem."""

    tile: Tile
    vectors: int
    """The product of the vector widths of A, B and C."""
    padded: str
    """The dimensions that may end in a partial tile, such as `MK`."""
    pipeline: str
    specialization: str = "Default"


class Tensor(NamedTuple):
    """A tensor of a call, in C++ names."""

    dtype: str
    layout: str
    op: str


class Call(NamedTuple):
    """How a program runs an instance."""

    arguments: str
    """The C++ arguments of `MakeArgumentPointer`, in the names that the problem's template in
    templates/repro defines."""
    a: Tensor
    b: Tensor
    c: Tensor
    acc_dtype: str
    sizes: Mapping[str, int]
    """The sizes that a user may set, with values that the instance can run."""
    spatial_dims: int = 0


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

    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        """The fields, with those that follow from them or from the kernel's other arguments."""
        return fields

    def may_differ(self, fields: Mapping[str, str]) -> set[str]:
        """The fields that CK or its caller may have changed on the way to this kernel."""
        return set()
