"""The GEMMs that multiply each block of A and of B by a factor of its own."""

import math
from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import DATA_TYPES
from ck_gen.families.shared.abilities import Call, Habits, ScaleTensor, Tuning
from ck_gen.families.shared.fields import DTYPE, POSITIVE, parameter
from ck_gen.families.shared.multi_d import XdlMultiD
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.limits.gemm_pieces import GemmSteps
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.gemm.trials import gemm_trials
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Scales, Signature


@attrs.frozen(kw_only=True, slots=False)
class BlockScaled(XdlMultiD):
    arguments: ClassVar[str] = (
        "a, b, ds, c, M, N, K, stride_a, stride_b, stride_ds, stride_c, a_scales, b_scales, "
        "a_op, b_op, c_op"
    )
    takes_split_k: ClassVar[bool] = False
    pipelines: ClassVar[tuple[str, ...]] = ("v1", "v3")
    interwave_pipelines: ClassVar[tuple[str, ...]] = ()
    layers_lds_rows: ClassVar[bool] = False

    a_scale_dtype: str = parameter("AScaleDataType", DTYPE, "f32")
    b_scale_dtype: str = parameter("BScaleDataType", DTYPE, "f32")
    m_per_scale: int = parameter("ScaleBlockM", POSITIVE)
    n_per_scale: int = parameter("ScaleBlockN", POSITIVE)
    k_per_scale: int = parameter("ScaleBlockK", POSITIVE)

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        """Its padding of one element would misalign each row."""
        return super().habits(gpu)._replace(lds_extra=(0,))

    def rules(self) -> Rules:
        return super().rules().plus(first=[tile_fits_scales])

    def takes_short_fp8_instruction(self) -> bool:
        return False

    def printed_stages(self, gpu: Gpu) -> int:
        return 2

    def signature(self) -> Signature:
        unscaled, k = super().signature(), self.k_per_scale
        a_layout, b_layout = self.scale_layouts()
        of_a = Scales(data_type(self.a_scale_dtype), self.m_per_scale, k, a_layout)
        of_b = Scales(data_type(self.b_scale_dtype), self.n_per_scale, k, b_layout)
        return attrs.evolve(
            unscaled,
            a=attrs.evolve(unscaled.a, scales=of_a),
            b=attrs.evolve(unscaled.b, scales=of_b),
        )

    def scale_layouts(self) -> tuple[str, str]:
        return self.a_layout, self.b_layout

    def steps(self) -> GemmSteps:
        """CK takes no stride for the scales, so only whole lines of them can be cut off."""
        steps, (of_a, of_b) = super().steps(), self.scale_layouts()
        m = math.lcm(steps.m, self.m_per_scale) if of_a == "Row" else 0
        n = math.lcm(steps.n, self.n_per_scale) if of_b == "Col" else 0
        return steps._replace(m=m, n=n, k=0)

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(scales="block")

    def call(self) -> Call:
        a_layout, b_layout = self.scale_layouts()
        a_dtype, b_dtype = map(DATA_TYPES.full, (self.a_scale_dtype, self.b_scale_dtype))
        k = self.k_per_scale
        a = ScaleTensor(a_dtype, self.m_per_scale, k, "RK" if a_layout == "Row" else "KR")
        b = ScaleTensor(b_dtype, self.n_per_scale, k, "RK" if b_layout == "Col" else "KR")
        return super().call()._replace(scales=(a, b))

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        # Pipeline v1 has a kernel for one step and for two, and a loop that takes them in pairs.
        return gemm_trials(
            self.requirements(gpu), self.tuning().tile, may_split_k=False, least_cases=4
        )


@rule("scale")
def tile_fits_scales(kernel: BlockScaled, gpu: Gpu) -> Iterator[str]:
    n, k = kernel.n_per_scale, kernel.k_per_scale
    if kernel.k_per_block % k:
        way_out = could_be("k_per_block", (k, 2 * k))
        yield f"k_per_block = {kernel.k_per_block} is not a multiple of k_per_scale = {k}{way_out}"
    if kernel.n_per_block % n and n % kernel.n_per_block:
        yield f"n_per_block = {kernel.n_per_block} and n_per_scale = {n}: neither divides the other"
    if kernel.pipeline == "v3" and (kernel.n_per_block > n or kernel.k_per_block > k):
        yield (
            f"pipeline = v3 takes one factor of B in each step, but n_per_block x k_per_block = "
            f"{kernel.n_per_block} x {kernel.k_per_block} exceeds {n} x {k}; pipeline could be v1"
        )


@rule("schedule")
def v3_takes_rows_in_pairs(kernel: XdlMultiD, gpu: Gpu) -> Iterator[str]:
    """With a preshuffled B, it alternates between two buffers of A, from the first in each step."""
    if kernel.pipeline == "v3" and kernel.m_xdl_per_wave % 2:
        yield (
            f"pipeline = v3 computes wrong sums with an odd m_xdl_per_wave = "
            f"{kernel.m_xdl_per_wave}; pipeline could be v1"
        )
