"""The loop along K of CK's V3 kernels, with its five pipelines."""

import math
from collections.abc import Iterator
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import PIPELINES, SCHEDULERS
from ck_gen.families.shared.fields import Name, parameter
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.swizzle import options_for_swizzle, swizzle_stays_in_tile
from ck_gen.families.shared.tile_rules import TILE_RULES
from ck_gen.families.shared.tiled import VECTOR_WIDTHS, Tiled
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.problems.dtypes import FP8_TYPES, data_type

_BYTES_IN_FLIGHT = 32 << 10
"""What pipeline v2 tries to keep loading on each compute unit."""


@attrs.frozen(kw_only=True, slots=False)
class XdlV3(Tiled):
    pipelines: ClassVar[tuple[str, ...]] = tuple(PIPELINES.names)
    """Those that CK has for this template."""
    interwave_pipelines: ClassVar[tuple[str, ...]] = ("v1", "v2")

    printed_name: ClassVar[str] = "DeviceGemmXdlUniversal"
    """How its `GetTypeString()` starts."""

    scheduler: str = parameter("BlkGemmPipeSched", Name(SCHEDULERS), "Intrawave")
    pipeline: str = parameter("BlkGemmPipelineVer", Name(PIPELINES), "v1")

    def rules(self) -> Rules:
        return TILE_RULES.plus(
            first=[pipeline_exists, _output_can_be_written],
            then=[_each_thread_loads, swizzle_stays_in_tile],
        )

    def llvm_options(self) -> tuple[str, ...]:
        return options_for_swizzle(self)

    def prefetched_steps(self, gpu: Gpu) -> int:
        if self.pipeline != "v2":
            return {"v1": 0, "v3": 2}.get(self.pipeline, 3)
        blocks_on_a_unit = max(gpu.simds * gpu.wave_size // self.block_size, 1)
        step_bytes = sum(
            math.prod(operand.tile) * math.ceil(data_type(operand.lds_dtype).bytes)
            for operand in self.operands()
        )
        steps = math.ceil(_BYTES_IN_FLIGHT // blocks_on_a_unit / max(step_bytes, 1))
        return min(max(steps, 2), 8)

    @property
    def has_tails(self) -> bool:
        """Whether the way in which the loop ends chooses among kernels."""
        return self.pipeline not in ("v1", "v3")

    def type_string(self, gpu: Gpu) -> TypeString:
        layouts = "".join(layout[0] for layout in (self.a_layout, self.b_layout, self.c_layout))
        return TypeString.of(
            self.printed_name,
            [self.padding, layouts],
            BlkSize=self.block_size,
            BlkTile=f"{self.m_per_block}x{self.n_per_block}x{self.k_per_block}",
            WaveTile=f"{self.m_per_xdl}x{self.n_per_xdl}",
            WaveMap=f"{self.m_xdl_per_wave}x{self.n_xdl_per_wave}",
            VmemReadVec=f"{self.a_vector}x{self.b_vector}",
            BlkGemmPipelineScheduler=self.scheduler,
            BlkGemmPipelineVersion=self.pipeline,
            BlkGemmPipelinePrefetchStages=self.printed_stages(gpu),
        )

    def printed_stages(self, gpu: Gpu) -> int:
        return self.prefetched_steps(gpu) or 1

    def lds_buffers(self) -> int:
        return 2 if self.pipeline == "v4" else 1

    def takes_short_fp8_instruction(self) -> bool:
        return self.k_per_block < 128 and self.m_per_xdl == 16


@rule("pipeline")
def pipeline_exists(kernel: XdlV3, gpu: Gpu) -> Iterator[str]:
    pipeline = kernel.pipeline
    if pipeline not in PIPELINES.names:
        return  # nothing is known of a newer CK's own
    if pipeline not in kernel.pipelines:
        way_out = could_be("pipeline", kernel.pipelines)
        yield f"{kernel.template} has no pipeline = {pipeline}{way_out}"
        return
    if kernel.scheduler == "Interwave" and pipeline not in kernel.interwave_pipelines:
        yield f"pipeline = {pipeline} has no scheduler = Interwave; scheduler could be Intrawave"
    if pipeline in ("v3", "v4", "v5") and kernel.n_per_xdl not in (16, 32):
        yield f"pipeline = {pipeline} has no n_per_xdl = {kernel.n_per_xdl}; it could be 16, 32"


@rule("epilogue")
def _output_can_be_written(kernel: XdlV3, gpu: Gpu) -> Iterator[str]:
    habits = kernel.habits(gpu)
    if kernel.c_dtype in FP8_TYPES and not habits.writes_fp8:
        yield f"{kernel.template} doesn't compile with an fp8 output"
    if kernel.c_vector > (widest := habits.widest_outputs.get(kernel.c_dtype, kernel.c_vector)):
        yield (
            f"on {gpu.name}, {kernel.template} doesn't link with an {kernel.c_dtype} output and "
            f"c_vector = {kernel.c_vector}{could_be('c_vector', [widest])}"
        )


@rule("schedule")
def _each_thread_loads(kernel: XdlV3, gpu: Gpu) -> Iterator[str]:
    """Pipelines v3 and v4 spread their work over each thread's loads, so there must be one."""
    if kernel.pipeline not in ("v3", "v4"):
        return
    threads = kernel.block_size
    for operand in kernel.operands():
        elements = math.prod(operand.tile)
        if elements < threads * operand.vector:
            field = f"{operand.name}_vector"
            fitting = [width for width in VECTOR_WIDTHS if threads * width <= elements]
            yield (
                f"pipeline = {kernel.pipeline} needs a load for each thread, but "
                f"{operand.rows_field} * k_per_block = {elements} is less than block_size * "
                f"{field} = {threads} * {operand.vector}{could_be(field, fitting)}"
            )
