"""What CK's templates with a tile, block transfers and a C-shuffle have in common."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import DATA_TYPES, ELEMENTWISE, PADDINGS, brief
from ck_gen.errors import CkGenError
from ck_gen.families.shared.abilities import Call, Habits, Tensor, Tuning
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.fields import (
    DTYPE,
    ELEMENTWISE_OP,
    FLAG,
    INDEX,
    POSITIVE,
    Name,
    Several,
    parameter,
)
from ck_gen.families.shared.precision import Stage, computed_as, precision_losses
from ck_gen.problems.cost import Tile
from ck_gen.problems.dtypes import FP8_TYPES, PACKED_SIZES, data_type
from ck_gen.problems.requirements import Violation
from ck_gen.problems.shape import Shape, Sizes
from ck_gen.problems.signature import Epilogue, Operand, Permuted, Preshuffled, Signature

DEVICE_HEADERS = "ck/tensor_operation/gpu/device/impl"
Triple = tuple[int, int, int]
Fields = dict[str, Any]
"""Some or all of the keywords of a family's class."""
X = TypeVar("X", bound="Tiled")

VECTOR_WIDTHS = (1, 2, 4, 8, 16, 32, 64)
_CLUSTER = Several(POSITIVE, 3)
_ORDER = Several(INDEX, 3)
SHUFFLE_CLUSTER = Several(POSITIVE, 4)
COMPUTED_BY_CK = ("n_xdl_per_wave",)
"""The fields that CK works out anew on the way to the kernel."""
# CK unpacks int4 in another order for each type that it computes in.
_NIBBLES = {"f16": "02461357", "bf16": "10325476"}


class BlockTransfer(NamedTuple):
    """A or B, as one block reads it into LDS."""

    name: str
    rows_field: str
    tile: Triple
    """The tile's lengths along K0, along M or N, and along K1."""
    cluster: Triple
    cluster_order: Triple
    access_order: Triple
    vector_dim: int
    vector: int
    lds_vector: int
    lds_extra: int
    dtype: str
    lds_dtype: str

    @property
    def per_thread(self) -> tuple[int, ...]:
        lengths = zip(self.tile, self.cluster, strict=True)
        return tuple(length // threads for length, threads in lengths)


class WaveGrid(NamedTuple):
    """How a block's waves share its tile."""

    along_m: int
    along_n: int
    n_xdl_per_wave: int
    """CK works this out itself, whatever the field of that name says."""


class _DeclaredByEachFamily:
    """Every such template has these, but with names and defaults of its own."""

    __slots__ = ()

    a_layout: str
    b_layout: str
    c_layout: str
    a_dtype: str
    b_dtype: str
    c_dtype: str
    acc_dtype: str
    a_compute_dtype: str
    b_compute_dtype: str
    c_op: str
    c_cluster: tuple[int, ...]
    c_vector: int
    scheduler: str
    pipeline: str


@attrs.frozen(kw_only=True)
class Tiled(Family, _DeclaredByEachFamily):
    """The tile, the block transfers and the shuffle.

    A family derives from one subclass for its problem, such as `Gemm`, and from one for its loop
    along K, `XdlV3` or `Classic`. So that they can be combined, those have no slots.
    """

    c_vector_name: ClassVar[str] = "c_vector"
    """What messages call the output's vector width."""
    aligned_sizes: ClassVar[tuple[str, ...]] = ("M", "N", "K")
    """The sizes of a problem that its vectors may run along."""
    layers_lds_rows: ClassVar[bool] = True
    """Whether its swizzle lays short rows of a tile side by side."""
    pads_lds_in_v4: ClassVar[bool] = True
    """Whether that pipeline has padded tiles in LDS in the place of the swizzle."""
    load_widths: ClassVar[Sequence[int]] = VECTOR_WIDTHS
    """What `a_vector` and `b_vector` may be."""

    a_op: str = parameter("AElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    b_op: str = parameter("BElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    shuffle_dtype: str = parameter("CShuffleDataType", DTYPE)
    padding: str = parameter("GemmSpec", Name(PADDINGS))

    block_size: int = parameter("BlockSize", POSITIVE)
    m_per_block: int = parameter("MPerBlock", POSITIVE)
    n_per_block: int = parameter("NPerBlock", POSITIVE)
    k_per_block: int = parameter("KPerBlock", POSITIVE)
    ak1: int = parameter("AK1", POSITIVE)
    bk1: int = parameter("BK1", POSITIVE)
    m_per_xdl: int = parameter("MPerXDL", POSITIVE)
    n_per_xdl: int = parameter("NPerXDL", POSITIVE)
    m_xdl_per_wave: int = parameter("MXdlPerWave", POSITIVE)
    n_xdl_per_wave: int = parameter("NXdlPerWave", POSITIVE)

    a_cluster: Triple = parameter("ABlockTransferThreadClusterLengths_AK0_M_AK1", _CLUSTER)
    a_cluster_order: Triple = parameter("ABlockTransferThreadClusterArrangeOrder", _ORDER)
    a_access_order: Triple = parameter("ABlockTransferSrcAccessOrder", _ORDER)
    a_vector_dim: int = parameter("ABlockTransferSrcVectorDim", INDEX)
    a_vector: int = parameter("ABlockTransferSrcScalarPerVector", POSITIVE)
    a_lds_vector: int = parameter("ABlockTransferDstScalarPerVector_AK1", POSITIVE)
    a_lds_extra: int = parameter("ABlockLdsExtraM", FLAG)

    b_cluster: Triple = parameter("BBlockTransferThreadClusterLengths_BK0_N_BK1", _CLUSTER)
    b_cluster_order: Triple = parameter("BBlockTransferThreadClusterArrangeOrder", _ORDER)
    b_access_order: Triple = parameter("BBlockTransferSrcAccessOrder", _ORDER)
    b_vector_dim: int = parameter("BBlockTransferSrcVectorDim", INDEX)
    b_vector: int = parameter("BBlockTransferSrcScalarPerVector", POSITIVE)
    b_lds_vector: int = parameter("BBlockTransferDstScalarPerVector_BK1", POSITIVE)
    b_lds_extra: int = parameter("BBlockLdsExtraN", FLAG)

    m_xdl_per_shuffle: int = parameter("CShuffleMXdlPerWavePerShuffle", POSITIVE)
    n_xdl_per_shuffle: int = parameter("CShuffleNXdlPerWavePerShuffle", POSITIVE)

    # What `ck_gen.derivation` asks, before there is an instance.

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return Habits()

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        """Values that run any problem, for the fields that don't follow from the tile."""
        return {"padding": "MNKPadding"}

    @classmethod
    def variants_for(cls, shape: Shape) -> list[Fields]:
        """The forms in which each tile is derived for a shape, such as its paddings."""
        return [{}]

    @classmethod
    def from_derived(cls: type[X], fields: Fields) -> X:
        """`fields` may have more than this template takes."""
        return cls(**{name: fields[name] for name in cls.keyword_names() if name in fields})

    # What follows from an instance's fields.

    def prefetched_steps(self, gpu: Gpu) -> int:
        """The steps along K that the pipeline loads before its loop, whether they exist or not."""
        return 0

    def pipeline_form(self) -> str:
        """Its `pipeline`, and what else picks one among CK's classes for that."""
        return self.pipeline

    def takes_steps_in_pairs(self) -> bool:
        return False

    def lanes_in_swizzle(self, gpu: Gpu) -> int:
        return gpu.wave_size

    def spills_unscaled_sums(self) -> bool:
        """A step may hold its sums once more for each block of scales, until it has scaled them."""
        return False

    def lds_buffers(self) -> int:
        return 1

    def lds_padding(self, operand: BlockTransfer) -> int:
        """The elements that its tile leaves unused in LDS."""
        k0, _, k1 = operand.tile
        return (k0 - 1) * k1 * operand.lds_extra

    def lds_dtypes(self) -> tuple[str, str]:
        """The types in which A and B lie in LDS."""
        return self.a_compute_dtype, self.b_compute_dtype

    def takes_short_fp8_instruction(self) -> bool:
        """Whether CK passes over the wider of two fp8 instructions, where a GPU has both."""
        return math.lcm(self.ak1, self.bk1) < 32

    def k_of_one_step(self, gpu: Gpu) -> int | None:
        """What a wave takes of K at a time; None for an instruction that ck-gen doesn't know."""
        instruction = gpu.instructions.get(self.a_compute_dtype)
        if instruction is None or self.m_per_xdl != self.n_per_xdl:
            return None
        k1 = math.lcm(self.ak1, self.bk1)
        if self.a_compute_dtype in FP8_TYPES:
            is_short = self.takes_short_fp8_instruction()
        else:
            is_short = k1 <= instruction.short_k
        k_per_lane = max(k1, instruction.short_k if is_short else instruction.long_k)
        return k_per_lane * (gpu.wave_size // self.m_per_xdl)

    def shuffled_along_n(self, n_xdl_per_wave: int) -> int:
        """The instructions along N whose results pass through LDS together."""
        return self.n_xdl_per_shuffle

    def has_transposed_output(self) -> bool:
        """Whether CK swaps A and B, and so computes the transpose of C."""
        return False

    def waves(self, gpu: Gpu) -> WaveGrid:
        along_m = self.m_per_block // (self.m_xdl_per_wave * self.m_per_xdl)
        along_n = self.block_size // gpu.wave_size // max(along_m, 1)
        return WaveGrid(along_m, along_n, self.n_per_block // max(along_n * self.n_per_xdl, 1))

    def as_compiled(self: X, gpu: Gpu) -> X:
        return attrs.evolve(self, n_xdl_per_wave=self.waves(gpu).n_xdl_per_wave or 1)

    def operands(self) -> tuple[BlockTransfer, BlockTransfer]:
        a_lds_dtype, b_lds_dtype = self.lds_dtypes()
        a = BlockTransfer(
            name="a",
            rows_field="m_per_block",
            tile=(self.k_per_block // self.ak1, self.m_per_block, self.ak1),
            cluster=self.a_cluster,
            cluster_order=self.a_cluster_order,
            access_order=self.a_access_order,
            vector_dim=self.a_vector_dim,
            vector=self.a_vector,
            lds_vector=self.a_lds_vector,
            lds_extra=self.a_lds_extra,
            dtype=self.a_dtype,
            lds_dtype=a_lds_dtype,
        )
        b = BlockTransfer(
            name="b",
            rows_field="n_per_block",
            tile=(self.k_per_block // self.bk1, self.n_per_block, self.bk1),
            cluster=self.b_cluster,
            cluster_order=self.b_cluster_order,
            access_order=self.b_access_order,
            vector_dim=self.b_vector_dim,
            vector=self.b_vector,
            lds_vector=self.b_lds_vector,
            lds_extra=self.b_lds_extra,
            dtype=self.b_dtype,
            lds_dtype=b_lds_dtype,
        )
        return a, b

    def operands_in_lds(self) -> Sequence[BlockTransfer]:
        return self.operands()

    def tile_sizes(self) -> dict[str, int]:
        return {"M": self.m_per_block, "N": self.n_per_block, "K": self.k_per_block}

    def padded(self) -> str:
        """The dimensions that may end in a partial tile, such as `MK` for `MKPadding`."""
        dimensions = self.padding.removesuffix("Padding")
        return dimensions if set(dimensions) <= set("MNK") else ""

    def signature(self) -> Signature:
        a_lds_dtype, b_lds_dtype = self.lds_dtypes()
        a = Operand(
            data_type(self.a_dtype),
            brief(self.a_layout),
            elementwise=brief(self.a_op),
            computed_as=computed_as(
                self.a_dtype, (self.a_compute_dtype, a_lds_dtype), self.c_dtype
            ),
        )
        b = Operand(
            data_type(self.b_dtype),
            brief(self.b_layout),
            blocks=self.blocks_of_b(),
            elementwise=brief(self.b_op),
            computed_as=computed_as(
                self.b_dtype, (self.b_compute_dtype, b_lds_dtype), self.c_dtype
            ),
        )
        shuffle = Stage("shuffle_dtype", self.shuffle_dtype, (self.acc_dtype,))
        is_coarse = any(precision_losses([shuffle], self.c_dtype))
        return Signature(
            self.op,
            a,
            b,
            c=Operand(data_type(self.c_dtype), brief(self.c_layout)),
            ds=tuple(Operand(data_type(dtype), brief(layout)) for dtype, layout in self.ds()),
            epilogue=Epilogue.named(self.c_op),
            shuffled_as=data_type(self.shuffle_dtype) if is_coarse else None,
        )

    def blocks_of_b(self) -> Permuted | Preshuffled | None:
        """How the caller rearranges B."""
        return None

    def ds(self) -> list[tuple[str, str]]:
        """The type and the layout of each D."""
        return []

    def precision_losses(self) -> list[Violation]:
        # Nobody computes in tf32 or fp8 by accident, and the signature says so.
        on_purpose = ("tf32", *FP8_TYPES)
        *of_inputs, acc, shuffle = self.stages()
        stages = [stage for stage in of_inputs if stage.dtype not in on_purpose]
        return list(precision_losses([*stages, acc, shuffle], self.c_dtype))

    def stages(self) -> list[Stage]:
        """The types that values pass through between the inputs and the output."""
        a_lds_dtype, b_lds_dtype = self.lds_dtypes()
        return [
            Stage("a_compute_dtype", self.a_compute_dtype, (self.a_dtype,)),
            Stage("b_compute_dtype", self.b_compute_dtype, (self.b_dtype,)),
            Stage("a_lds_dtype", a_lds_dtype, (self.a_dtype, self.a_compute_dtype)),
            Stage("b_lds_dtype", b_lds_dtype, (self.b_dtype, self.b_compute_dtype)),
            Stage("acc_dtype", self.acc_dtype, ()),
            Stage("shuffle_dtype", self.shuffle_dtype, (self.acc_dtype,)),
        ]

    def tuning(self) -> Tuning:
        a_bytes, b_bytes = data_type(self.a_dtype).bytes, data_type(self.b_dtype).bytes
        computed = self.a_compute_dtype, self.b_compute_dtype
        tile = Tile(
            threads=self.block_size,
            m=self.m_per_block,
            n=self.n_per_block,
            k=self.k_per_block,
            a_bytes=a_bytes,
            b_bytes=b_bytes,
            c_bytes=data_type(self.c_dtype).bytes,
            a_vector_bytes=a_bytes * self.a_vector,
            b_vector_bytes=b_bytes * self.b_vector,
            compute_dtype=max(computed, key=lambda dtype: data_type(dtype).bits),
        )
        vectors = self.a_vector * self.b_vector * self.c_vector
        return Tuning(tile, vectors, self.padded(), self.pipeline)

    def operations(self) -> tuple[str, str, str]:
        """Those on A, B and C, in C++."""
        return ELEMENTWISE.full(self.a_op), ELEMENTWISE.full(self.b_op), ELEMENTWISE.full(self.c_op)

    def has_known_types(self) -> bool:
        """Only then is it known where a piece of a tensor starts."""
        dtypes = self.a_dtype, self.b_dtype, self.c_dtype, *(dtype for dtype, _ in self.ds())
        return all(data_type(dtype).bits for dtype in dtypes)

    def make_call(self, tensors: Sequence[Tensor], sizes: Sizes) -> Call:
        """A call on A, B, each D and C, in that order."""
        a, b, *ds, c = tensors
        a_op, b_op, c_op = self.operations()
        return Call(
            a=a,
            b=b,
            ds=tuple(ds),
            c=c,
            a_op=a_op,
            b_op=b_op,
            c_op=c_op,
            acc_dtype=DATA_TYPES.full(self.acc_dtype),
            c_op_input=DATA_TYPES.full(self.shuffle_dtype),
            sizes=sizes,
        )


def is_k_contiguous(name: str, layout: str) -> bool:
    """For the input `a` or `b`. Those of a convolution always are."""
    return layout != {"a": "Col", "b": "Row"}[name]


def tensor(dtype: str, axes: str, order: str, compute_dtype: str = "") -> Tensor:
    if isinstance(dtype, tuple):
        raise CkGenError("cannot make inputs for an instance with several A or B")
    if dtype in PACKED_SIZES:
        own = data_type(dtype)
        minifloat = own.exponent_bits, own.significant_bits - 1, PACKED_SIZES[dtype]
        return Tensor(DATA_TYPES.full(dtype), axes, order, minifloat=minifloat)
    if dtype != "i4":
        # tf32 has the significant bits of f16.
        computed = {dtype: "", "tf32": "f16"}.get(compute_dtype, compute_dtype)
        return Tensor(DATA_TYPES.full(dtype), axes, order, computed=DATA_TYPES.full(computed))
    if compute_dtype not in _NIBBLES:
        raise CkGenError("cannot make int4 inputs, unless they are computed as f16 or bf16")
    return Tensor(DATA_TYPES.full(dtype), axes, order, _NIBBLES[compute_dtype])
