"""A call of the launcher, as far as it follows from the sizes, strides and types of tensors."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ._library import MOST_DS, Call, UnservedError

Arrange = Callable[[Any], Any]
_SHORT_NAMES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fnuz": "f8_fnuz",
    "float8_e4m3fn": "f8_ocp",
    "float8_e5m2fnuz": "bf8_fnuz",
    "float8_e5m2": "bf8_ocp",
    "float4_e2m1fn_x2": "f4",
    "int32": "i32",
    "int8": "i8",
    "uint8": "u8",
}


class Input(NamedTuple):
    offset: int
    """That of its address in the call's struct."""
    arrange: Arrange | None
    """What copies it into a form that a kernel can read, if it has none."""


class Problem:
    """An op adds its inputs in the order in which it has them among its arguments."""

    def __init__(self, call: Call, layout: str, state: Sequence[float] | None) -> None:
        self.call = call
        self.inputs: list[Input] = []
        self.stage: Arrange | None = None
        """What makes a tensor for the kernel to write, if it can't write the op's output."""
        call.layout = layout.encode()
        if state:
            call.epilogue.numbers = (ctypes.c_double * len(state))(*state)
            call.epilogue.count = len(state)

    def add(self, member: Any, arrange: Arrange | None = None) -> None:
        offset = ctypes.addressof(member) - ctypes.addressof(self.call)
        self.inputs.append(Input(offset, arrange))

    def members_for(self, ds: Sequence[Any]) -> Sequence[Any]:
        if len(ds) > MOST_DS:
            raise UnservedError(f"an epilogue takes at most {MOST_DS} tensors")
        members: Sequence[Any] = self.call.ds[: len(ds)]
        return members

    def set_dtype(self, tensors: Sequence[Any], *words: str) -> None:
        """`tensors` are A, B and the output, and `words` are what else the signature has."""
        names = [type_name(tensor.dtype) for tensor in tensors]
        types = "/".join(names if len(set(names)) > 1 else names[:1])
        self.call.dtype = "+".join([types, *filter(None, words)]).encode()


def type_name(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    return _SHORT_NAMES.get(name, name)


def as_integers(tensor: Any) -> Any:
    """PyTorch can't copy or pad each of its types of one byte."""
    return tensor.view(torch.uint8) if tensor.element_size() == 1 else tensor


def bias_word(bias: Any, output: Any) -> str:
    if bias is None:
        return ""
    return "bias" if bias.dtype == output.dtype else f"bias:{type_name(bias.dtype)}"


def require(condition: Any, message: Callable[[], str]) -> None:
    """It raises a RuntimeError, as PyTorch's own ops do, and also takes symbolic sizes."""
    torch._check(condition, message)


def sizes_of(tensor: Any) -> str:
    return "x".join(map(str, tensor.shape)) or "a scalar"
