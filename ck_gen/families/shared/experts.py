"""What CK's two templates for a mixture of experts have in common.

An instance computes one stage, for rows that are sorted into blocks of `m_per_block` by expert.
Its D tensors are the scales and the routing weights, which the kernel applies itself.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import ELEMENTWISE, OWN_EPILOGUE_SCOPE
from ck_gen.errors import CkGenError
from ck_gen.families.shared.abilities import Call, Habits, Launch, Limits, ScaleTensor, Tuning
from ck_gen.families.shared.fields import DTYPE, FLAG, INDEX, parameter
from ck_gen.families.shared.multi_d import d_vectors_follow_layouts, each_d_is_described
from ck_gen.families.shared.preshuffled import Preshuffled, with_preshuffled_b
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import Fields, tensor
from ck_gen.limits.moe import MoeKernel
from ck_gen.problems import signature
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.moe.requirements import MoeRequirements
from ck_gen.problems.moe.trials import moe_trials
from ck_gen.problems.requirements import Multiple
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Epilogue, Scales, Signature

E = TypeVar("E", bound="Experts")
GELU, SILU = 0, 1
CAST = f"{OWN_EPILOGUE_SCOPE}::Cast"
_LOAD_BYTES, _USUAL_COLUMNS = 16, 16
_SWIZZLED_TILES = 8


@attrs.frozen(kw_only=True, slots=False)
class Experts(Preshuffled):
    op: ClassVar[str] = "moe"
    printed_name: ClassVar[str] = "DeviceMoeGEmm"
    takes_split_k: ClassVar[bool] = False
    aligned_sizes: ClassVar[tuple[str, ...]] = ()
    d_roles: ClassVar[tuple[str, ...]]
    """What its D tensors are, of which the last are the routing weights."""

    activation: int = parameter("ActivationOP", INDEX, GELU)
    """0 for GELU, and 1 for SiLU."""
    n_swizzle: bool = parameter("NSwizzle", FLAG, default=False)
    is_stage1: bool = parameter("IsInputGemm", FLAG, default=True)
    mul_routed_weight: bool = parameter("MulRoutedWeight", FLAG, default=True)
    index_dtype: str = parameter("IndexType", DTYPE, "i32")

    # What each template answers for itself.

    def scales(self) -> tuple[Scales, Scales] | None:
        """Those of A and of B. Without blocks, B has one for each row or for each expert."""
        raise NotImplementedError

    def most_weights(self) -> int:
        """The block-scale kernel finds an expert with 64 bits, whatever its `index_dtype` is."""
        return 2**63 - 1

    def granule(self) -> int:
        """The shortest K of a matrix instruction whose lanes each take a whole load."""
        return 128 if self.a_dtype.endswith("_ocp") else int(64 / data_type(self.a_dtype).bytes)

    # How it is derived.

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        habits = super().habits(gpu)
        return habits._replace(is_for_gpu=not gpu.has_wmma, preshuffles_b=None, depths=(0.5, 1, 2))

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        """In stage 2, neighboring lanes add neighboring pairs to the output."""
        load = int(_LOAD_BYTES / data_type(given["b_dtype"]).bytes)
        own = {"c_op": CAST, "shuffle_dtype": "f32", "activation": SILU, "preshuffle_b": True}
        own |= {"d_dtypes": ("f32",) * len(cls.d_roles), "d_layouts": ("Row",) * len(cls.d_roles)}
        own |= {"ak1": load, "bk1": load, "b_vector": load}
        pairs = {} if given.get("is_stage1", True) else {"c_vector": 2}
        return super().usual_fields(given) | own | pairs

    @classmethod
    def variants_for(cls, shape: Shape) -> list[Fields]:
        return [{}]

    @classmethod
    def from_derived(cls: type[E], fields: Fields) -> E:
        c_vectors = fields["c_vector"], *(1 for _ in fields["d_dtypes"])
        return super().from_derived({"c_vectors": c_vectors} | fields)

    # What it computes.

    def rules(self) -> Rules:
        return (
            super()
            .rules()
            .without(each_d_is_described, d_vectors_follow_layouts)
            .plus(
                first=[_has_its_tensors, _stage_exists],
                then=[_all_threads_take_rows],
            )
        )

    def pipeline_form(self) -> str:
        return self.pipeline + "_stage1" * self.is_stage1

    def printed_stages(self, gpu: Gpu) -> int:
        return 3 if self.pipeline == "v2" else 2

    def prefetched_steps(self, gpu: Gpu) -> int:
        return 0

    def takes_short_fp8_instruction(self) -> bool:
        return False

    def shuffled_along_n(self, n_xdl_per_wave: int) -> int:
        return self.n_xdl_per_shuffle

    def ds(self) -> list[tuple[str, str]]:
        return []

    def signature(self) -> Signature:
        """It leaves out the usual order of the weights, and an epilogue that is ours."""
        plain, (of_a, of_b) = super().signature(), self.scales() or (None, None)
        usual = signature.Preshuffled(_USUAL_COLUMNS, int(_LOAD_BYTES / plain.b.dtype.bytes))
        blocks = None if plain.b.blocks == usual else plain.b.blocks
        steps = {
            "geglu": self.is_stage1 and self.activation == GELU,
            "doweight_stage1": self.is_stage1 == self.mul_routed_weight,
            "stage1": self.is_stage1,
            "stage2": not self.is_stage1,
        }
        return attrs.evolve(
            plain,
            a=attrs.evolve(plain.a, scales=of_a),
            b=attrs.evolve(plain.b, scales=of_b, blocks=blocks),
            epilogue=Epilogue() if self.c_op == CAST else plain.epilogue,
            steps=tuple(step for step, is_taken in steps.items() if is_taken),
        )

    def signature_of_parts(self) -> None:
        return None

    def moe_limits(self) -> MoeKernel:
        of_a = (self.scales() or (None,))[0]
        return MoeKernel(
            is_stage1=self.is_stage1,
            m_per_block=self.m_per_block,
            n_multiple=self.n_per_block * (_SWIZZLED_TILES if self.n_swizzle else 1),
            k_per_block=self.k_per_block,
            granule=self.granule(),
            a_bytes=data_type(self.a_dtype).addressed_bytes,
            c_bytes=data_type(self.c_dtype).addressed_bytes,
            most_weights=self.most_weights(),
            rows_per_scale=of_a.rows if of_a else 0,
            k_per_scale=of_a.k if of_a else 0,
        )

    def requirements(self, gpu: Gpu) -> MoeRequirements:  # type: ignore[override]
        limits = self.moe_limits()
        tiles = f"{_SWIZZLED_TILES} * n_per_block" if self.n_swizzle else "n_per_block"
        return MoeRequirements(
            op=self.op,
            fault=next(self._faults(gpu), None),
            multiples=(
                Multiple("N", limits.n_multiple, tiles, "padding"),
                Multiple("K", self.k_per_block, "k_per_block", "padding"),
            ),
            pipeline=self.pipeline,
            k_per_block=self.k_per_block,
            limits=limits,
        )

    def limits(self) -> Limits:
        return Limits(self.moe_limits(), (), "GuardedMoe")

    def tuning(self) -> Tuning:
        """In stage 1, a block computes its tile once for the gate and once for the up weights."""
        tuning = super().tuning()
        if self.is_stage1:
            return tuning.with_tile(stage=1, n=2 * tuning.tile.n, c_bytes=tuning.tile.c_bytes / 2)
        return tuning.with_tile(stage=2)

    # How it is called.

    def launch(self) -> Launch:
        a, b, c = map(data_type, (self.a_dtype, self.b_dtype, self.c_dtype))
        if not (a.bits == b.bits and a.bits in (8, 16) and c.bits in (16, 32)):
            raise CkGenError(f"the launcher takes no experts of {a}/{b}/{c}")
        limits = self.moe_limits()
        parameters = limits, len(self.d_dtypes)
        return Launch(
            self.arguments, self.operations(), parameters, (limits,), maker="MakeArgument"
        )

    def call(self) -> Call:
        """The reference takes `c_op` to do no more than convert, as CK's and aiter's do."""
        tensors = [
            tensor(self.a_dtype, "BMK", "BMK"),
            tensor(self.b_dtype, "BNK", "BNK"),
            tensor(self.c_dtype, "RC", "RC"),
        ]
        width = 2 * math.lcm(self.moe_limits().n_multiple, self.k_per_block, self.granule())
        sizes = {"token": 64, "model_dim": width, "inter_dim": width, "expert": 4, "topk": 2}
        call = with_preshuffled_b(self.make_call(tensors, sizes), self.blocks_of_b())
        return call._replace(
            b=call.b._replace(axes="EGPLOWI", order="EGPOWLI"),
            scales=tuple(
                ScaleTensor("float", each.rows, each.k, "RK") for each in self.scales() or ()
            ),
            c_op=ELEMENTWISE.full("PassThrough"),
            acc_dtype="float",
            c_op_input="float",
        )

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        return moe_trials(self.requirements(gpu))


@rule("d-tensors")
def _has_its_tensors(kernel: Experts, gpu: Gpu) -> Iterator[str]:
    roles = kernel.d_roles if kernel.mul_routed_weight else kernel.d_roles[:-1]
    if kernel.d_dtypes[: len(roles)] != ("f32",) * len(roles):
        yield f"d_dtypes must start with an f32 for each of: {', '.join(roles)}"
    if min(len(kernel.d_layouts), len(kernel.c_vectors)) < max(len(kernel.d_dtypes), 1):
        yield f"d_layouts and c_vectors need a value for each of {len(kernel.d_dtypes)} D"
    layouts = kernel.a_layout, kernel.b_layout, kernel.c_layout
    if layouts != ("Row", "Col", "Row"):
        yield f"CK gathers and scatters whole rows{could_be('layout', ['rcr'])}"
    if "K" in kernel.padded() or "N" in kernel.padded():
        yield f"{kernel.template} can't pad N or K{could_be('padding', ['Default'])}"


@rule("pipeline")
def _stage_exists(kernel: Experts, gpu: Gpu) -> Iterator[str]:
    if kernel.is_stage1 and kernel.activation not in (GELU, SILU):
        yield f"CK has no activation = {kernel.activation}; it has 0 for GELU and 1 for SiLU"
    if kernel.is_stage1 and kernel.pipeline == "v2":
        yield f"stage 1 has no pipeline = v2{could_be('pipeline', ['v1', 'v3'])}"
    if not kernel.is_stage1 and kernel.c_dtype not in gpu.split_k_types:
        yield f"stage 2 adds to its output, and {gpu.name} can't add to {kernel.c_dtype} atomically"


@rule("transfer")
def _all_threads_take_rows(kernel: Experts, gpu: Gpu) -> Iterator[str]:
    """Each thread looks up the tokens of its rows by its own number."""
    for field in ("a_cluster", "c_cluster"):
        if math.prod(cluster := getattr(kernel, field)) != kernel.block_size:
            yield f"{field} = {cluster} must take all of block_size = {kernel.block_size}"
    if kernel.a_cluster_order != (1, 0, 2):
        yield f"the rows of A must be outermost{could_be('a_cluster_order', [(1, 0, 2)])}"
    if not kernel.is_stage1 and kernel.c_vector == 1 and data_type(kernel.c_dtype).bits == 16:
        yield f"atomics take pairs of 16-bit values{could_be(kernel.c_vector_name, [2])}"
