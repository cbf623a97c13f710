"""The convolutions in MIOpen's databases of found and of tuned solvers. A line's key names one."""

import re
from typing import Any

import attrs

from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv_bwd_data.shape import ConvBwdDataShape
from ck_gen.problems.conv_bwd_weight.shape import ConvBwdWeightShape
from ck_gen.problems.dtypes import dtype_name
from ck_gen.shapes.miopen import layout_of
from ck_gen.shapes.skipped import SkipError

_START = re.compile(r"\s*(\d+(-\d+){2,3}-\d+x\d+\S*)")
_IMAGE, _WINDOW = r"\d{1,18}(?:-\d{1,18}){1,2}", r"\d{1,18}(?:x\d{1,18}){1,2}"
_KEY = re.compile(
    rf"(?P<read_channels>\d{{1,18}})-(?P<read>{_IMAGE})-(?P<filter>{_WINDOW})-"
    rf"(?P<written_channels>\d{{1,18}})-(?P<written>{_IMAGE})-(?P<n>\d{{1,18}})-"
    rf"(?P<pad>{_WINDOW})-(?P<stride>{_WINDOW})-(?P<dilation>{_WINDOW})-(?P<bias>[01])-"
    r"(?P<layouts>[A-Za-z]+(?:-[A-Za-z]+-[A-Za-z]+)?)-(?P<types>(?:[A-Z]+\d+)+)-"
    r"(?P<direction>[FBW])(?:_g(?P<groups>[1-9]\d{0,17}))?(?P<others>[^=]*)="
)


def key_in(line: str) -> str:
    """With what follows it. Empty if the line has none."""
    return start[1] if (start := _START.match(line)) else ""


def database_shape(text: str) -> ConvShape:
    if not (key := _KEY.match(text)):
        raise SkipError("a key of MIOpen's that is cut off, or of an unknown form")
    if key["others"]:
        raise SkipError(f"a convolution with {key['others'][:20]} in its key")
    types = [dtype_name(name) or name for name in re.findall(r"[A-Z]+\d+", key["types"])]
    layouts = key["layouts"].split("-")
    channels = [int(key["read_channels"]), int(key["written_channels"])]
    images = [_sizes(key["read"]), _sizes(key["written"])]
    if key["direction"] != "F":  # the key of either gradient starts with the output
        for operands in (types, layouts, channels, images):
            operands.reverse()
    (c, k), (image, output), groups = channels, images, int(key["groups"] or 1)
    if c % groups or k % groups:
        raise SkipError("its groups don't divide the channels")
    window: dict[str, Any] = {
        name: _sizes(key[name]) for name in ("filter", "stride", "pad", "dilation")
    }
    forward = ConvShape(
        n=int(key["n"]),
        c=c // groups,
        k=k // groups,
        groups=groups,
        image=image,
        **window,
        dtype="/".join(types),
        layout=layout_of(len(image), (layouts * 3)[:3]),
    )
    if forward.output != output:
        raise SkipError("its output isn't that of its image and its padding")
    if key["direction"] == "F":
        return attrs.evolve(forward, dtype=forward.dtype + "+bias" * int(key["bias"]))
    return (ConvBwdDataShape if key["direction"] == "B" else ConvBwdWeightShape).of(forward)


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.split("[x-]", text)))
