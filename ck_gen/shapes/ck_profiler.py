"""The GEMMs and the convolutions in commands of ckProfiler, whose arguments have no names."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv_bwd_data.shape import ConvBwdDataShape
from ck_gen.problems.conv_bwd_weight.shape import ConvBwdWeightShape
from ck_gen.problems.gemm.shape import GemmShape
from ck_gen.problems.shape import Shape
from ck_gen.shapes.blas import gaps_in
from ck_gen.shapes.skipped import SkipError

T = TypeVar("T")


class _Gemm(NamedTuple):
    types: Mapping[int, str]
    arguments: str
    """Their names in order, with `_` for each that says nothing about the problem."""
    counts: tuple[int, ...]
    """The numbers of arguments that ckProfiler accepts."""
    layouts: Mapping[int, str] = dict(enumerate(("rrr", "rcr", "crr", "ccr")))
    words: str = ""


class _Conv(NamedTuple):
    shape: type[ConvShape]
    types: Mapping[int, str]
    layouts: Mapping[int, str]
    """In two dimensions."""
    arguments_before_sizes: int
    has_split: bool


_PLAIN = {0: "f32", 1: "f16", 2: "bf16", 3: "i8"}
_MIXED = _PLAIN | {4: "f8/f16/f16", 5: "f16/f8/f16", 6: "f16+f8"}
_FP8 = {7: "f8/f8/bf16"}
_SIZES = "type layout _ _ _ _ m n k lda ldb"
_BLOCK_SCALED = "type layout scales _ _ _ _ m n k lda ldb ldc"
_GEMMS = {
    "gemm": _Gemm(_PLAIN | {4: "f8"}, f"{_SIZES} ldc", (12, 14)),
    "gemm_splitk": _Gemm(_MIXED, f"{_SIZES} ldc split_k", (13, 15)),
    "gemm_universal": _Gemm(
        _MIXED | _FP8 | {8: "f16/i4/f16", 9: "bf16/i4/bf16"}, f"{_SIZES} ldc split_k", (13, 16)
    ),
    "gemm_universal_streamk": _Gemm(_MIXED | _FP8, f"{_SIZES} ldc", (14, 17)),
    "batched_gemm": _Gemm(_PLAIN, f"{_SIZES} ldc _ _ _ batch", (16,)),
    "gemm_universal_batched": _Gemm(
        {0: "bf16", 1: "f8/f8/bf16"}, f"{_SIZES} ldc _ _ _ batch split_k", (17, 20)
    ),
    "gemm_multiply_multiply": _Gemm(
        _FP8 | {8: "i8/i8/bf16", 9: "i8/i8/f16", 10: "f8/f8/f16"},
        f"{_SIZES} _ _ ldc split_k",
        (14, 18),
        words="+rowwise",
    ),
    "gemm_multiply_multiply_weight_preshuffle": _Gemm(
        {0: "f8/f8/f16", 1: "f8/f8/bf16"},
        f"{_SIZES} _ _ ldc split_k",
        (14, 18),
        layouts={0: "rcr"},
        words="+rowwise+preshuffled16x16",
    ),
    "gemm_ab_scale": _Gemm(_FP8, f"{_BLOCK_SCALED} split_k", (13, 14, 17)),
    "gemm_blockscale_wp": _Gemm(_FP8, _BLOCK_SCALED, (13, 16), words="+preshuffled16x16"),
}
_SCALES = {0: "+scale128x128x128", 1: "+scale1x128x128"}
_LAYOUTS = ("GNHWC/GKYXC/GNHWK", "NHWGC/GKYXC/NHWGK", "NGCHW/GKYXC/NGKHW", "NGCHW/GKCYX/NGKHW")
_CONVS = {
    "grouped_conv_fwd": _Conv(
        ConvShape,
        _PLAIN | {4: "f8", 5: "bf8/bf8/f8", 6: "f8/bf8/f8", 7: "bf8/f8/f8", 8: "f32+tf32"},
        dict(enumerate(_LAYOUTS)),
        arguments_before_sizes=7,
        has_split=False,
    ),
    "grouped_conv_bwd_data": _Conv(
        ConvBwdDataShape,
        _PLAIN | {3: "f32+tf32"},
        dict(enumerate(_LAYOUTS)),
        arguments_before_sizes=6,
        has_split=True,
    ),
    "grouped_conv_bwd_weight": _Conv(
        ConvBwdWeightShape,
        {0: "f32", 1: "f16", 2: "bf16/f32/bf16", 4: "i8", 5: "bf16", 6: "f32+tf32"},
        dict(enumerate(("GNCHW/GKCYX/GNKHW", *_LAYOUTS))),
        arguments_before_sizes=6,
        has_split=True,
    ),
}
_PER_AXIS = ("filter", "image", "stride", "dilation", "pad", "right_pad")


def profiler_shape(words: Sequence[str]) -> Shape:
    """The numbers that stand for types and layouts are those of the pinned tree."""
    operation, *arguments = words or [""]
    if operation not in _GEMMS and operation not in _CONVS:
        raise SkipError(f"ckProfiler {operation[:40]} is not an operation that ck-gen reads")
    # Both ask ckProfiler to try several splits.
    arguments = ["-1" if word == "all" else word for word in arguments]
    if not all(re.fullmatch("-?[0-9]{1,18}", word) for word in arguments):
        raise SkipError("an argument of ckProfiler that is no number")
    numbers = list(map(int, arguments))
    if operation in _GEMMS:
        return _gemm(_GEMMS[operation], numbers)
    return _conv(_CONVS[operation], numbers)


def _gemm(form: _Gemm, numbers: Sequence[int]) -> GemmShape:
    _require_count(numbers, form.counts)
    given = dict(zip(form.arguments.split(), numbers, strict=False))
    scales = _meaning(_SCALES, given["scales"], "block of scales") if "scales" in given else ""
    dtype = _meaning(form.types, given["type"], "data type") + scales + form.words
    layout = _meaning(form.layouts, given["layout"], "layout")
    m, n, k = (given[name] for name in "mnk")
    gaps = gaps_in(given, m, n, k, layout)
    split_k = _split(given.get("split_k", 1))
    return GemmShape(m, n, k, given.get("batch", 1), split_k, dtype=dtype, layout=layout, **gaps)


def _conv(form: _Conv, numbers: Sequence[int]) -> ConvShape:
    sizes = numbers[form.arguments_before_sizes :]
    if not sizes or (dims := sizes[0]) not in (1, 2, 3):
        raise SkipError("ckProfiler's number of spatial dimensions isn't where it should be")
    count = form.arguments_before_sizes + 5 + len(_PER_AXIS) * dims + form.has_split
    _require_count(numbers, [count])
    _, groups, n, k, c, *rest = sizes
    fields: dict[str, Any] = {
        name: rest[place * dims : (place + 1) * dims] for place, name in enumerate(_PER_AXIS)
    }
    if fields.pop("right_pad") != fields["pad"]:
        raise SkipError("a convolution whose two sides differ in their padding")
    if form.has_split:
        fields["split_k"] = _split(rest[-1])
    layout = _meaning(form.layouts, numbers[1], "layout")
    layout = layout.replace("HW", "DHW"[-dims:]).replace("YX", "ZYX"[-dims:])
    dtype = _meaning(form.types, numbers[0], "data type")
    return form.shape(n=n, c=c, k=k, groups=groups, dtype=dtype, layout=layout, **fields)


def _split(parts: int) -> int | None:
    """The command needs some number there, so 1 doesn't forbid the launcher's own parts."""
    return parts if parts > 1 else None


def _require_count(numbers: Sequence[int], counts: Sequence[int]) -> None:
    if len(numbers) not in counts:
        wanted = " or ".join(map(str, counts))
        raise SkipError(f"that operation of ckProfiler takes {wanted} numbers")


def _meaning(table: Mapping[int, T], number: int, what: str) -> T:
    if number not in table:
        raise SkipError(f"a {what} of ckProfiler that ck-gen doesn't know")
    return table[number]
