"""`DeviceGemmMX_Xdl_CShuffleV3`: C = A B in fp4, fp6 or fp8, with a scale for each 32 elements."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ck_gen.ck.gpus import GPUS, Gpu
from ck_gen.ck.names import brief
from ck_gen.families.shared.abilities import Call, Habits, KernelName, ScaleTensor, Tuning
from ck_gen.families.shared.fields import DTYPE, POSITIVE, parameter, same_as, switch
from ck_gen.families.shared.gemm import Gemm
from ck_gen.families.shared.preshuffled import with_preshuffled_b
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tile_rules import gpu_has_instruction
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS, BlockTransfer, Fields
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.limits.gemm import GemmKernel
from ck_gen.limits.gemm_pieces import GemmSteps
from ck_gen.model import Value
from ck_gen.problems.dtypes import PACKED_SIZES, data_type
from ck_gen.problems.gemm.requirements import GemmRequirements
from ck_gen.problems.gemm.trials import gemm_trials
from ck_gen.problems.requirements import Multiple
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import MX_SCALES, Preshuffled, Signature

_PRESHUFFLED = "ck::tensor_layout::gemm::MFMA"
_DTYPES = ("f4", "f6", "bf6", "f8_ocp", "bf8_ocp")
_LOAD_BYTES = 16
# A lane holds four scales in one register: for two instructions along M or N, and two along K.
_ROWS_OF_A_REGISTER, _K_OF_A_REGISTER = 32, 256


@attrs.frozen(kw_only=True)
class GemmMx(Gemm, XdlV3):
    """C = A B in a microscaling format. The fields count elements, where CK counts their packs."""

    family: ClassVar[str] = "gemm_mx"
    template: ClassVar[str] = "DeviceGemmMX_Xdl_CShuffleV3"
    interface: ClassVar[str] = "DeviceGemmMX"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_gemm_xdl_cshuffle_v3_mx.hpp"
    printed_name: ClassVar[str] = template
    arguments: ClassVar[str] = (
        "a, a_scales, b, b_scales, c, M, N, K, stride_a, stride_mx_scales, stride_b, "
        "stride_mx_scales, stride_c, split_k, a_op, b_op, c_op"
    )
    converted_fields: ClassVar = (
        *("k_per_block", "ak1", "bk1"),
        *("a_vector", "b_vector", "a_lds_vector", "b_lds_vector"),
    )
    takes_split_k: ClassVar[bool] = False  # CK looks for each part's scales four times too far
    pipelines: ClassVar[tuple[str, ...]] = ("v1", "v3")
    interwave_pipelines: ClassVar[tuple[str, ...]] = ()

    a_scale_dtype: str = parameter("AScaleDataType", DTYPE, "i32")
    """`i32` stands for four `e8m0`."""
    b_scale_dtype: str = parameter("BScaleDataType", DTYPE, same_as("a_scale_dtype"))
    scale_block: int = parameter("ScaleBlockSize", POSITIVE, MX_SCALES.k)
    c_vector: int = parameter("CShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("a_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("b_dtype"))
    preshuffle_b: bool = switch()
    """CK says so with the layout `MFMA`."""

    @classmethod
    def unit_of(cls, values: Mapping[str, Value]) -> int:
        return PACKED_SIZES.get(brief(values["ADataType"]), 1)

    @classmethod
    def from_values(cls, values: Mapping[str, Value], includes: Sequence[str] = ()) -> "GemmMx":
        kernel = super().from_values(values, includes)
        if kernel.b_layout != _PRESHUFFLED:
            return kernel
        return attrs.evolve(kernel, b_layout="Col", preshuffle_b=True)

    def to_values(self) -> dict[str, Value]:
        return super().to_values() | ({"BLayout": _PRESHUFFLED} if self.preshuffle_b else {})

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return (
            super()
            .habits(gpu)
            ._replace(
                precedence=5,
                passes_on_operations=False,
                preshuffles_b=None,
                loads_into_lds=True,
                instruction_sizes=(16,),
                lds_extra=(1,),
            )
        )

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        own = {"padding": "Default", "k_per_block": _K_OF_A_REGISTER}
        return super().usual_fields(given) | own | {"pipeline": "v3"}

    @classmethod
    def variants_for(cls, shape: Shape) -> list[Fields]:
        return [{}]

    def rules(self) -> Rules:
        return (
            super()
            .rules()
            .without(gpu_has_instruction)
            .plus(
                first=[_instruction_takes_types, _inputs_load_directly],
                then=[_instructions_share_scales, _waves_load_whole_rows],
            )
        )

    def k_of_one_step(self, gpu: Gpu) -> int:
        return _K_OF_A_REGISTER

    def prefetched_steps(self, gpu: Gpu) -> int:
        return 2 if self.preshuffle_b else 0

    def pipeline_form(self) -> str:
        return self.pipeline + "_preshuffled" * self.preshuffle_b

    def lds_buffers(self) -> int:
        return 2 if self.pipeline == "v3" else 1

    def lds_padding(self, operand: BlockTransfer) -> int:
        return 0

    def operands_in_lds(self) -> Sequence[BlockTransfer]:
        return self.operands()[: 1 if self.preshuffle_b else 2]

    def blocks_of_b(self) -> Preshuffled | None:
        return Preshuffled(self.n_per_xdl, self.bk1) if self.preshuffle_b else None

    def signature(self) -> Signature:
        unscaled = super().signature()
        a, b = (attrs.evolve(each, scales=MX_SCALES) for each in (unscaled.a, unscaled.b))
        return attrs.evolve(unscaled, a=a, b=b)

    def requirements(self, gpu: Gpu) -> GemmRequirements:
        needs = super().requirements(gpu)
        of_scales = Multiple("N", _ROWS_OF_A_REGISTER, "the rows of a block of scales", "padding")
        return attrs.evolve(needs, multiples=(*needs.multiples, of_scales))

    def kernel_limits(self) -> GemmKernel:
        limits = super().kernel_limits()
        return limits._replace(
            n_multiple=self.n_per_block if self.preshuffle_b else _ROWS_OF_A_REGISTER,
            packed_size=PACKED_SIZES.get(self.a_dtype, 1),
        )

    def in_whole_tiles(self) -> set[str]:
        return {"N", "K"} if self.preshuffle_b else {"K"}

    def steps(self) -> GemmSteps:
        """CK takes no stride for the scales, so only whole rows of them can be cut off."""
        return super().steps()._replace(k=0)

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(scales="mx")

    def call(self) -> Call:
        scales = ScaleTensor("", 1, self.scale_block, "MX")
        call = super().call()._replace(scales=(scales, scales))
        of_b = self.blocks_of_b()
        return with_preshuffled_b(call, of_b) if of_b else call

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        # Pipeline v3 has a kernel for an odd and an even number of steps, with a loop or without.
        needs, tile = self.requirements(gpu), self.tuning().tile
        return gemm_trials(needs, tile, may_split_k=False, least_cases=4)

    def type_string(self, gpu: Gpu) -> TypeString:
        printed, values = super().type_string(gpu), self.to_values()
        layouts = "".join(brief(values[f"{name}Layout"])[0] for name in "ABC")
        return printed._replace(values=(self.padding, layouts)).plus(
            BlkTile=f"{self.m_per_block}x{self.n_per_block}x{values['KPerBlock']}",
            VmemReadVec="x".join(
                str(values[f"{name}BlockTransferSrcScalarPerVector"]) for name in "AB"
            ),
            Kpack=self.scale_block // self.unit_of(values),
            ScaleBlockSize=self.scale_block,
        )

    def printed_stages(self, gpu: Gpu) -> int:
        return self.lds_buffers()

    def in_kernel_name(self) -> dict[str, str]:
        return super().in_kernel_name() | {"b_layout": brief(self.to_values()["BLayout"])}

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return ["gemm_mx"] if asked.a.scales == MX_SCALES and gpu.has_mx else []

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        return [_NameInPacks("kernel_gemm_xdl_cshuffle_v3_mx", cls.header, COMPUTED_BY_CK)]


@attrs.frozen
class _NameInPacks(KernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        unit = PACKED_SIZES.get(fields.get("a_dtype", ""), 1)
        counted = (f for f in GemmMx.converted_fields if fields.get(f, "").isdecimal())
        return fields | {field: str(int(fields[field]) * unit) for field in counted}


@rule("instruction")
def _instruction_takes_types(kernel: GemmMx, gpu: Gpu) -> Iterator[str]:
    if not gpu.has_mx:
        way_out = could_be("--arch", (name for name, other in GPUS.items() if other.has_mx))
        yield f"{gpu.name} has no MX instructions{way_out}"
        return
    packs = {PACKED_SIZES.get(each.dtype) for each in kernel.operands()}
    if len(packs) > 1:
        yield f"CK can't mix a_dtype = {kernel.a_dtype} with b_dtype = {kernel.b_dtype}"
    choices = {
        **dict.fromkeys(("a_dtype", "b_dtype"), _DTYPES),
        **dict.fromkeys(("a_scale_dtype", "b_scale_dtype"), ("i32", "e8m0")),
        **dict.fromkeys(("m_per_xdl", "n_per_xdl"), (16,)),
        "a_compute_dtype": (kernel.a_dtype,),
        "b_compute_dtype": (kernel.b_dtype,),
        "acc_dtype": ("f32",),
        "scale_block": (MX_SCALES.k,),
    }
    yield from _others_than(choices, kernel, "CK's MX instructions take")


@rule("layout")
def _inputs_load_directly(kernel: GemmMx, gpu: Gpu) -> Iterator[str]:
    """They go from memory to LDS as they are, 16 bytes at a time."""
    load = (int(_LOAD_BYTES / data_type(kernel.a_dtype).bytes),)
    choices: dict[str, Sequence[object]] = {
        **dict.fromkeys(("a_op", "b_op"), ("PassThrough",)),
        **dict.fromkeys(("ak1", "bk1", "a_vector", "b_vector"), load),
        **dict.fromkeys(("a_lds_extra", "b_lds_extra"), (True,)),
        "a_layout": ("Row",),
        "b_layout": ("Col",),
        "padding": ("Default",),
    }
    yield from _others_than(choices, kernel, "its loads into LDS take")
    if kernel.preshuffle_b:  # of wider types, CK would load only a part of what a lane multiplies
        choices = {"pipeline": ("v3",), "b_dtype": ("f4",)}
        yield from _others_than(choices, kernel, "a preshuffled B takes")


def _others_than(
    choices: Mapping[str, Sequence[object]], kernel: GemmMx, subject: str
) -> Iterator[str]:
    for field, values in choices.items():
        if (value := getattr(kernel, field)) not in values:
            yield f"{subject} no {field} = {brief(value)}{could_be(field, values)}"


@rule("shuffle")
def _instructions_share_scales(kernel: GemmMx, gpu: Gpu) -> Iterator[str]:
    counts = {
        "m_xdl_per_wave": kernel.m_xdl_per_wave,
        "n_xdl_per_wave": kernel.waves(gpu).n_xdl_per_wave,
        "m_xdl_per_shuffle": kernel.m_xdl_per_shuffle,
        "n_xdl_per_shuffle": kernel.n_xdl_per_shuffle,
    }
    for field, count in counts.items():
        if count % 2:
            yield f"two instructions share a register of scales, but {field} = {count} is odd"


@rule("transfer")
def _waves_load_whole_rows(kernel: GemmMx, gpu: Gpu) -> Iterator[str]:
    """The lanes of a wave write adjacent bytes of LDS, wherever each was meant to write."""
    for operand in kernel.operands_in_lds():
        k0 = operand.tile[0]
        wanted = k0, kernel.block_size // k0, 1
        if operand.cluster != wanted or operand.cluster_order != (1, 0, 2):
            yield (
                f"a load into LDS needs {operand.name}_cluster = {wanted} and "
                f"{operand.name}_cluster_order = (1, 0, 2)"
            )
