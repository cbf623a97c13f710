"""What an instance needs of a convolution with packed tensors."""

import math
from collections.abc import Mapping

import attrs

from ck_gen.families.shared.requirements import MOST_BYTES, Requirements, Role, divide_up
from ck_gen.families.shared.rules import Violation
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape

_SPECIALIZED_FOR = {
    "Filter1x1Pad0": {"filter": 1, "pad": 0},
    "Filter1x1Stride1Pad0": {"filter": 1, "pad": 0, "stride": 1},
    "Filter3x3": {"filter": 3},
}


@attrs.frozen(kw_only=True)
class ConvRequirements(Requirements):
    spatial_dims: int
    specialization: str
    is_depthwise: bool
    """Whether each group must have one input channel."""
    merged_groups: int
    splits_batch: bool
    """Whether CK takes a batch of more than 2 GB in parts."""
    has_groups_outermost: bool
    padded_to: Mapping[str, int]
    """The tile's size along each of M, N and K that is padded."""
    whole_tiles: Mapping[str, int]
    """The tile's size along each of M and N that must end in a whole tile."""
    limits_matrices: bool
    """Whether CK holds the matrices to 2 GB too, though they never lie in memory."""
    why_no_groups: str = ""
    """Empty unless the caller can't pass more than one group."""

    @property
    def kind(self) -> str:
        return f"convolution in {self.spatial_dims}D"

    def role(self, shape: Shape) -> Role | None:
        is_meant = isinstance(shape, ConvShape) and len(shape.image) == self.spatial_dims
        return "meant" if is_meant else None

    def why_not(self, shape: Shape) -> Violation | None:
        if self.fault:
            return self.fault
        if not isinstance(shape, ConvShape) or len(shape.image) != self.spatial_dims:
            return Violation("kind", f"it is a {self.kind}")
        if self.why_no_groups and shape.groups > 1:
            return Violation("groups", self.why_no_groups)
        return (
            self._why_no_multiple(shape)
            or self._why_other_filter(shape)
            or self._why_too_large(shape)
            or self._why_no_loop(shape.gemm)
            or self._why_no_product(shape)
        )

    def _why_other_filter(self, shape: ConvShape) -> Violation | None:
        for name, size in _SPECIALIZED_FOR.get(self.specialization, {}).items():
            if set(getattr(shape, name)) != {size}:
                return Violation("specialization", f"{self.specialization} needs {name} = {size}")
        if self.is_depthwise and shape.c > 1:
            return Violation("specialization", "a depthwise instance needs C = 1")
        return None

    def _why_too_large(self, shape: ConvShape) -> Violation | None:
        images_at_once = 1 if self.splits_batch else shape.n
        if self._image_bytes(shape) * images_at_once > MOST_BYTES:
            return Violation("size", "the input or the output takes more than 2 GB")
        return self._why_large_weights(shape)

    def _why_large_weights(self, shape: ConvShape) -> Violation | None:
        _, b_bytes, _ = self.limited_bytes
        if self.merged_groups * shape.k * shape.gemm.k * b_bytes > MOST_BYTES:
            return Violation("size", "the weights of a group take more than 2 GB")
        return None

    def _pixel_bytes(self, shape: ConvShape) -> tuple[int, int]:
        """From one pixel to the next, in the input and in the output."""
        a_bytes, _, c_bytes = self.limited_bytes
        groups = 1 if self.has_groups_outermost else shape.groups
        return groups * shape.c * a_bytes, groups * shape.k * c_bytes

    def _image_bytes(self, shape: ConvShape) -> int:
        of_input, of_output = self._pixel_bytes(shape)
        sizes = shape.sizes
        return max(of_input * sizes["input pixels"], of_output * sizes["output pixels"])

    def _why_no_product(self, shape: ConvShape) -> Violation | None:
        """CK turns each part of the batch into one product."""
        if not self.whole_tiles and not self.limits_matrices:
            return None
        sizes = {
            "M": shape.gemm.m // self._parts_of_batch(shape) * self.merged_groups,
            "N": shape.gemm.n * self.merged_groups,
            "K": shape.gemm.k,
        }
        for name, tile in self.whole_tiles.items():
            if sizes[name] % tile:
                return Violation(
                    "padding",
                    f"the product's {name} = {sizes[name]} is no multiple of "
                    f"{name.lower()}_per_block = {tile}, and isn't padded",
                )
        if not self.limits_matrices:
            return None
        for name, tile in self.padded_to.items():
            sizes[name] = min(divide_up(sizes[name], tile) * tile, MOST_BYTES - 1)
        return self._why_large_matrix(GemmShape(sizes["M"], sizes["N"], sizes["K"]))

    def _parts_of_batch(self, shape: ConvShape) -> int:
        """CK takes the first count that divides the batch and keeps a part within 2 GB."""
        fewest = divide_up(shape.n * self._image_bytes(shape), MOST_BYTES)
        tried = range(fewest, math.isqrt(shape.n) + 1)
        return next((count for count in tried if shape.n % count == 0), shape.n)
