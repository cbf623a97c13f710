"""The kernel that adds up the parts of a problem: those of a GEMM's K, or the pieces of a batch."""

from pathlib import PurePosixPath
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.emit import cpp
from ck_gen.emit.launcher import context_of
from ck_gen.emit.render import render
from ck_gen.io.digests import digest_of
from ck_gen.problems.kinds import kind_of

# Its template includes this one, which an instance may or may not name.
_ALWAYS_INCLUDED = "ck/tensor_operation/gpu/element/element_wise_operation.hpp"


class _Tensor(NamedTuple):
    dtype: str
    layout: str


class Adder(NamedTuple):
    """Its types are in C++."""

    kind: str
    function: str
    sum_dtype: str
    """That in which an instance hands a sum to its epilogue."""
    epilogue: str
    tensors: list[_Tensor]
    """The output, and then each D."""
    headers: list[str]


def adder_for(model: Entry) -> Adder:
    """That of the model's signature. The model's template is no part of it."""
    assert model.typed is not None
    call, signature = model.typed.call(), model.typed.signature()
    pairs = zip((call.c, *call.ds), (signature.c, *signature.ds), strict=True)
    tensors = [_Tensor(own.dtype, operand.layout) for own, operand in pairs]
    types = call.c_op_input, call.c_op, tensors
    needed = set(model.instance.includes) - {_ALWAYS_INCLUDED}
    headers = [header for header in cpp.headers([model]) if header in needed]
    name = digest_of([types, [PurePosixPath(header).name for header in headers]])[:8]
    return Adder(kind_of(signature.op).name, f"add_parts_{name}", *types, headers)


def adding_source(name: str, adder: Adder, suffix: str = "") -> str:
    """For the library `name`. `suffix` is as for `cpp.instance_source`."""
    context = context_of(name) | adder._asdict()
    return render(f"problems/{adder.kind}/add_parts.cpp", **context, suffix=suffix)
