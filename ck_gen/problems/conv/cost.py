"""The constants of the cost model for convolutions."""

from typing import NamedTuple

from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.cost import Cost, Fit
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import named_order


class _Loop(NamedTuple):
    """The constants of `Fit` that differ between templates and between types."""

    cycles_to_start: float
    share_of_peak: float
    load_bytes_per_cycle: float
    store_bytes_per_cycle: float
    cycles_to_wait: float
    cycles_for_each_byte_of_a_thread: float


# A share above 1 says that the MI300X kept a higher clock here than it does in a GEMM.
_V3 = _Loop(990, 1.23, 44.3, 7.1, 81, 2)
_V3_IN_F32 = _Loop(990, 0.68, 57.5, 8.05, 68, 4)
_CLASSIC = _Loop(1380, 1.23, 26.7, 33.5, 95, 3.04)
_CLASSIC_IN_F32 = _Loop(1380, 1.23, 19, 37.9, 79, 5.2)
_PENALTY_FOR_PIECES = 2.5
_WAITING_IN_3D = 2.2


class AnyConvCost(Cost):
    """What all directions share."""

    def bytes_of(self, shape: Shape) -> float:
        """A GEMM's rows overlap in the image, so that is smaller than their matrix."""
        assert isinstance(shape, ConvShape)
        sizes = {"a": self.tile.a_bytes, "b": self.tile.b_bytes, "c": self.tile.c_bytes}
        tensors = zip(named_order(shape.op), shape.used_elements, strict=True)
        return sum(sizes[operand] * elements for operand, elements in tensors)


class ConvCost(AnyConvCost):
    """A convolution works out an address for each load of its input, so loads weigh more."""

    def _fit(self) -> Fit:
        tile = self.tile
        in_16_bits, in_f32 = (_V3, _V3_IN_F32) if tile.loop == "v3" else (_CLASSIC, _CLASSIC_IN_F32)
        loop = in_f32 if tile.a_bytes >= 4 else in_16_bits
        fit = Fit(
            launch_us=6.7,
            weight_of_b_loads=0.96,
            power_of_narrow_loads=1.07,
            factor=_PENALTY_FOR_PIECES if tile.loop == "classic in pieces" else 1,
            powers=(-0.1, 0, -0.1),
            overlap=0.095,
            partial_tile_penalty=1.06,
            **loop._asdict(),
        )
        return fit.slowed(waiting=_WAITING_IN_3D) if tile.is_3d else fit
