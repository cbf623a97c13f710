"""The shared library, and the types of its launch.h."""

import ctypes
import functools
import re
from ctypes import POINTER, c_char, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

NAME = __name__.partition(".")[0]
OK, INVALID, UNSERVED, NEEDS_WORKSPACE, FAILED = range(5)
MOST_DS = 8


class UnservedError(RuntimeError):
    """This package has no kernel for a call. The message says why."""

    @property
    def lacks_signature(self) -> bool:
        """If so, no other sizes would be served either."""
        return str(self).startswith(f"{NAME} has no instance of")


class Choice(NamedTuple):
    """What a call launches."""

    id: str
    """For a layer of experts, that of each stage, with a + between them."""
    is_tuned: bool
    """Whether the tuned table has a row for its very sizes."""
    split_k: int
    parts: int
    """If not 0, the instance computes so many parts of K in f32, which are then added up."""
    pieces: int
    workspace_bytes: int


class Status(ctypes.Structure):
    _fields_ = (("code", c_int), ("message", c_char_p))

    def error(self) -> RuntimeError:
        message = self.message.decode(errors="replace")
        return (
            UnservedError(message)
            if self.code in (UNSERVED, NEEDS_WORKSPACE)
            else RuntimeError(message)
        )


class State(ctypes.Structure):
    _fields_ = (("numbers", POINTER(c_double)), ("count", c_size_t), ("object", c_void_p))


class _Choice(ctypes.Structure):
    _fields_ = tuple(
        zip(Choice._fields, (c_char_p, c_int, c_int, c_int64, c_int64, c_size_t), strict=True)
    )


class GemmTensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("ld", c_int64), ("batch_stride", c_int64))


class ConvTensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("strides", c_int64 * 6))


class MoeTensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("ld", c_int64))


class Address(ctypes.Structure):
    """A plain pointer, as a member whose place can be asked."""

    _fields_ = (("data", c_void_p),)


def _fields(sizes: list[tuple[str, Any]], tensor: Any) -> list[tuple[str, Any]]:
    return [
        *((name, c_char_p) for name in ("dtype", "layout")),
        *sizes,
        *((name, tensor) for name in ("a", "b", "c", "bias", "a_scales", "b_scales")),
        ("ds", tensor * MOST_DS),
        *((name, State) for name in ("epilogue", "a_op", "b_op")),
        *(("workspace", c_void_p), ("workspace_bytes", c_size_t), ("stream", c_void_p)),
        *(("id", c_char_p), ("split_k", c_int), ("parts", c_int64), ("deterministic", c_int)),
    ]


class Call(ctypes.Structure):
    op: ClassVar[str]

    def choose(self) -> Choice:
        chosen = _Choice()
        status = function(f"choose_{self.op}")(ctypes.byref(self), ctypes.byref(chosen))
        if status.code != OK:
            raise status.error()
        numbers = (getattr(chosen, name) for name in Choice._fields[2:])
        return Choice(chosen.id.decode(), bool(chosen.is_tuned), *numbers)


class GemmCall(Call):
    op = "gemm"
    _fields_ = _fields([(name, c_int64) for name in ("m", "n", "k", "batch")], GemmTensor)


class GroupedGemmCall(Call):
    """The `batch_stride` of its tensors is that of the groups."""

    op = "grouped_gemm"
    _fields_ = _fields(
        [
            *((name, c_int64) for name in ("m", "n", "k", "groups")),
            *(("ragged", c_char), ("offsets", Address)),
        ],
        GemmTensor,
    )


class MoeCall(Call):
    op = "moe"
    _fields_ = _fields(
        [
            *((name, c_int64) for name in ("tokens", "model_dim", "inter_dim", "experts", "topk")),
            *((name, Address) for name in ("topk_ids", "topk_weights")),
            *((name, MoeTensor) for name in ("down", "down_scales")),
        ],
        MoeTensor,
    )


class ConvCall(Call):
    op = "conv_fwd"
    _fields_ = _fields(
        [
            *((name, c_int64) for name in ("images", "groups", "channels", "filters")),
            *((name, c_int64 * 3) for name in ("image", "filter", "stride", "pad", "dilation")),
        ],
        ConvTensor,
    )


class BwdDataCall(ConvCall):
    op = "conv_bwd_data"


class BwdWeightCall(ConvCall):
    op = "conv_bwd_weight"


@functools.cache
def function(name: str) -> Any:
    own = _library()[f"{NAME}_{name}"]
    own.restype = Status
    return own


@functools.cache
def _library() -> ctypes.CDLL:
    """It names no HIP runtime, as a second one in the process wouldn't know PyTorch's streams."""
    if loaded := re.search(r"(?m) (/.*/libamdhip64.*)$", Path("/proc/self/maps").read_text()):
        ctypes.CDLL(loaded[1], ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(Path(__file__).with_name(f"lib{NAME}_launcher.so")))
