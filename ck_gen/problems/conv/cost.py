"""The constants of the cost model for convolutions."""

from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.cost import Cost, Fit
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import named_order

# A share of the peak above 1 says that the MI300X kept a higher clock here than in a GEMM.
_CLASSIC = Fit(
    launch_us=7.2,
    cycles_to_start=1440,
    share_of_peak=0.917,
    load_bytes_per_cycle=31.5,
    store_bytes_per_cycle=38.4,
    cycles_to_wait=110,
    cycles_for_each_byte_of_a_thread=3.4,
    weight_of_b_loads=0.8,
    power_of_narrow_loads=1.24,
    powers=(-0.065, -0.079, -0.078),
    overlap=0.02,
)
_V3 = _CLASSIC._replace(
    cycles_to_start=1140,
    share_of_peak=1.22,
    load_bytes_per_cycle=49.8,
    store_bytes_per_cycle=11.8,
    cycles_to_wait=114,
    cycles_for_each_byte_of_a_thread=2.53,
    weight_of_b_loads=0.96,
    powers=(-0.108, 0.078, -0.068),
    overlap=0.03,
    partial_tile_penalty=1.05,
)
_CLASSIC_IN_F32 = Fit(
    launch_us=6.7,
    cycles_to_start=1380,
    share_of_peak=1.23,
    load_bytes_per_cycle=19,
    store_bytes_per_cycle=37.9,
    cycles_to_wait=79,
    cycles_for_each_byte_of_a_thread=5.2,
    weight_of_b_loads=0.96,
    power_of_narrow_loads=1.07,
    powers=(-0.1, 0, -0.1),
    overlap=0.095,
    partial_tile_penalty=1.06,
)
_V3_IN_F32 = _CLASSIC_IN_F32._replace(
    cycles_to_start=990,
    share_of_peak=0.68,
    load_bytes_per_cycle=57.5,
    store_bytes_per_cycle=8.05,
    cycles_to_wait=68,
    cycles_for_each_byte_of_a_thread=4,
)
_PENALTY_FOR_PIECES = 2.3
_WAITING_IN_3D = 1.72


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
        fit = in_f32 if tile.a_bytes >= 4 else in_16_bits
        if tile.loop == "classic in pieces":
            fit = fit.scaled(_PENALTY_FOR_PIECES)
        return fit.slowed(waiting=_WAITING_IN_3D) if tile.is_3d else fit
