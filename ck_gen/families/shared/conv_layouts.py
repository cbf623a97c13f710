"""What the name of a convolution's layout says. It lists the axes from the outermost."""

from ck_gen.ck.names import CONV_LAYOUTS
from ck_gen.errors import CkGenError

OUTPUT_PIXELS = str.maketrans("DHW", "dhw")
"""The driver's letters for the axes of the output."""


def axes_of(layout: str) -> int:
    return sum(letter in "DHWZYX" for letter in layout)


def letters_of(layout: str) -> str:
    if layout not in CONV_LAYOUTS.names:
        raise CkGenError(f"cannot make inputs in the layout {layout}")
    return layout.replace("_", "")


def in_dimensions(layout: str, spatial_dims: int) -> str:
    """A layout that is written for 3D, without the axes that a convolution lacks."""
    lacking = "DH"[: max(3 - spatial_dims, 0)] + "ZY"[: max(3 - spatial_dims, 0)]
    return "".join(letter for letter in layout if letter not in lacking)
