"""The convolutions in MIOpen's commands."""

import re
from typing import Any

import attrs

from ck_gen.ck.names import conv_layout
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv_bwd_data.shape import ConvBwdDataShape
from ck_gen.problems.conv_bwd_weight.shape import ConvBwdWeightShape
from ck_gen.shapes.log_options import Options
from ck_gen.shapes.skipped import SkipError

_TYPES = {
    "conv": "f32",
    "convfp16": "f16",
    "convbfp16": "bf16",
    "convint8": "i8/i8/i32",
    "convfp8": "f8",
    "convbfp8": "bf8",
}
_FUSED_TYPES = {"CBAInfer": "f32", "CBAInferfp16": "f16", "CBAInferbfp16": "bf16"}
# By the fusion mode, whether it has a bias and whether it has an activation.
_FUSED_STEPS = {4: (True, True), 5: (False, True), 6: (True, False)}
_RELU = 3
_ACTIVATIONS = {0: "", _RELU: "Relu", 7: "Clamp", 10: "Clamp"}
# The options for the depth, the height and the width, each under its two names.
_AXES = {
    "image": ("--in_d -!", "-H --in_h", "-W --in_w"),
    "filter": ("--fil_d -@", "-y --fil_h", "-x --fil_w"),
    "stride": ("--conv_stride_d -#", "-u --conv_stride_h", "-v --conv_stride_w"),
    "pad": ("--pad_d -$", "-p --pad_h", "-q --pad_w"),
    "dilation": ("--dilation_d -^", "-l --dilation_h", "-j --dilation_w"),
}
_DEFAULTS = {"stride": 1, "pad": 0, "dilation": 1}
_OUTPUT_PADS = ("--trans_output_pad_d -%", "-Y --trans_output_pad_h", "-X --trans_output_pad_w")
_ALL_DIRECTIONS = 0b111
_LAYOUT_OPTIONS = ("--in_layout -I", "--fil_layout -f", "--out_layout -O")


def miopen_shapes(operation: str, options: Options, *, is_logged: bool) -> list[ConvShape]:
    """One for each direction that the command names. `is_logged` if MIOpen wrote it."""
    if operation in _FUSED_TYPES:
        return [_fused(operation, options, is_logged=is_logged)]
    if operation not in _TYPES:
        raise SkipError(f"MIOpenDriver {operation[:20]} is not a convolution that ck-gen reads")
    if is_logged and not options.has("-F --forw"):
        raise SkipError("it seems cut off, as MIOpen logs -F for every convolution")
    if (mode := options.text("-m --mode", "conv")) not in ("conv", "trans"):
        raise SkipError("a --mode that is neither conv nor trans")
    if any(options.has(f"--{tensor}_cast_type") for tensor in ("in", "wei", "out")):
        raise SkipError("a convolution that casts its tensors")
    directions = options.number("-F --forw", default=0)  # a bit for each, or 0 for all
    if directions > _ALL_DIRECTIONS:
        raise SkipError("-F names no direction")
    forward = _forward(_TYPES[operation], options, is_transposed=mode == "trans")
    data, weights = ConvBwdDataShape.of(forward), ConvBwdWeightShape.of(forward)
    by_bit = {1: forward, 2: data, 4: weights}
    if mode == "trans":
        by_bit |= {1: data, 2: forward}
    elif options.number("-b --bias", default=0):
        by_bit[1] = attrs.evolve(forward, dtype=f"{forward.dtype}+bias")
    if operation == "convint8" and not directions:
        directions = 1  # MIOpen has no gradients in int8
    return [shape for bit, shape in by_bit.items() if directions & bit or not directions]


def _fused(operation: str, options: Options, *, is_logged: bool) -> ConvShape:
    """Newer versions have -J for the -F of older ones."""
    mode = options.number("--fusion_mode -J -F", default=0)
    if mode not in _FUSED_STEPS:
        raise SkipError("a fusion with a batch normalization")
    # For f16 and f32 it writes CBAInfer, and for bf16 CBAInferfp16.
    if is_logged and operation != "CBAInferbfp16" and not options.has("-m --activMode"):
        raise SkipError("MIOpen logs neither the true type nor the activation of a fusion")
    has_bias, has_activation = _FUSED_STEPS[mode]
    activation = options.number("-m --activMode", default=_RELU) if has_activation else 0
    if activation not in _ACTIVATIONS:
        raise SkipError("an --activMode other than ReLU, clipped ReLU and clamp")
    words = _FUSED_TYPES[operation], "bias" * has_bias, _ACTIVATIONS[activation]
    return _forward("+".join(filter(None, words)), options, is_transposed=False)


def _forward(dtype: str, options: Options, *, is_transposed: bool) -> ConvShape:
    """For a transposed convolution, the plain one that leads from its output to its input."""
    if options.text("-z --pad_mode", "default") not in ("default", "conv"):
        raise SkipError("a --pad_mode instead of the padding itself")
    groups = max(options.number("-g --group_count", default=1), 1)
    c, k = options.number("-c --in_channels"), options.number("-k --out_channels")
    if is_transposed:
        c, k = k * groups, c  # MIOpen logs the weights' second axis as -k
    if c % groups or k % groups:
        raise SkipError("-g doesn't divide the channels")
    dims = 3 if options.number("--spatial_dim -_", default=2) == 3 else 2
    per_axis: dict[str, Any] = {
        name: tuple(options.number(axis, _DEFAULTS.get(name)) for axis in axes[-dims:])
        for name, axes in _AXES.items()
    }
    if is_transposed:
        extras = [
            options.number(name) if options.text(name) else None for name in _OUTPUT_PADS[-dims:]
        ]
        per_axis["image"] = tuple(map(_transposed_size, *per_axis.values(), extras))
    return ConvShape(
        n=options.number("-n --batchsize"),
        c=c // groups,
        k=k // groups,
        groups=groups,
        **per_axis,
        dtype=dtype,
        layout=layout_of(dims, [options.text(names, "NCHW") for names in _LAYOUT_OPTIONS]),
    )


def _transposed_size(
    size: int, taps: int, stride: int, pad: int, dilation: int, output_pad: int | None
) -> int:
    """MIOpen logs no output padding. Models use it to make an image `stride` times as large."""
    least = (size - 1) * stride - 2 * pad + dilation * (taps - 1) + 1
    if output_pad is None and least <= size * stride < least + stride:
        return size * stride
    return least + (output_pad or 0)


def layout_of(dims: int, names: list[str]) -> str:
    """From MIOpen's names for the layouts of the input, the weights and the output."""
    layouts = []
    for place, named in enumerate(map(str.upper, names)):
        if not re.fullmatch("NCD?HW|ND?HWC", named):
            raise SkipError(f"the layout {named[:20]}")
        layouts.append(conv_layout(dims, channels_last=named.endswith("C")).split("/")[place])
    return "/".join(layouts)
