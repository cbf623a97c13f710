"""The families that Inductor can render, and the templates that it renders them as."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches.for_inductor import convolution_patches, gemm_patches, unsplit
from ck_gen.emit.patches.patch import Patch
from ck_gen.families import family_of
from ck_gen.families.batched_gemm import BatchedGemm
from ck_gen.families.gemm_multi_d import GemmMultiD
from ck_gen.families.grouped_conv_fwd import GroupedConvFwd
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.tiled import DEVICE_HEADERS
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.families.universal_gemm import UniversalGemm
from ck_gen.inductor.ck4inductor._declined import GROUPED
from ck_gen.inductor.ck4inductor._op import Op
from ck_gen.inductor.ck4inductor.batched_universal_gemm.op import CKBatchedGemmOperation
from ck_gen.inductor.ck4inductor.grouped_conv_fwd.op import CKGroupedConvFwdOp
from ck_gen.inductor.ck4inductor.universal_gemm.op import CKGemmOperation
from ck_gen.model import Operation
from ck_gen.problems.conv.requirements import ConvRequirements
from ck_gen.problems.requirements import Requirements, whole_tiles


def as_batched(kernel: XdlV3) -> XdlV3:
    """A plain GEMM with the parameters of the multi-D templates, batched or not."""
    shared = BatchedGemm.parameter_names().keys() & kernel.parameter_names()
    keywords = {field: getattr(kernel, field) for field in shared}
    return BatchedGemm(**keywords, c_vectors=(kernel.c_vector,), extra=kernel.extra)


def as_multi_d(kernel: XdlV3) -> GemmMultiD:
    """A plain GEMM as the very template that Inductor renders for mm."""
    batched = as_batched(kernel)
    keywords = {field: getattr(batched, field) for field in batched.parameter_names()}
    return GemmMultiD(**keywords, extra=kernel.extra)


def _in_whole_tiles(kernel: XdlV3, own: Requirements[Any]) -> Requirements[Any]:
    """Inductor passes over a GEMM unless each dimension is padded or in whole tiles."""
    sizes = kernel.tile_sizes().items()
    tiles = [whole_tiles(size, tile) for size, tile in sizes if size not in kernel.padded()]
    return attrs.evolve(own, multiples=(*tiles, *own.multiples))


def _without_groups(kernel: XdlV3, own: ConvRequirements) -> ConvRequirements:
    return attrs.evolve(own, why_no_groups=GROUPED)


def is_general(kernel: Family) -> bool:
    """Inductor takes no convolution that is specialized, such as for 1x1 filters."""
    return kernel.tuning().specialization == "Default"


def _takes_few_channels(kernel: XdlV3) -> bool:
    """Only pipeline v1 runs so few steps along K, and a direct load can't take one element."""
    is_plain = kernel.a_compute_dtype == kernel.a_dtype
    is_direct = isinstance(kernel, GroupedConvFwd) and kernel.direct_load
    return kernel.pipeline == "v1" and is_general(kernel) and is_plain and not is_direct


@attrs.frozen(kw_only=True)
class Target:
    family: type[XdlV3]
    op_class: type[Op]
    template: str
    header: str
    rendered_family: type[XdlV3]
    """The family that has the parameters of that template."""
    as_rendered: Callable[[XdlV3], XdlV3] = lambda kernel: kernel
    unrenderable: tuple[str, ...]
    """The fields that Inductor has no use for, and that must be empty or false."""
    requirements: Callable[[XdlV3, Any], Requirements[Any]] = _in_whole_tiles
    """Adds to an instance's own what Inductor demands of a problem."""
    types_from_bf16: tuple[str, ...] = ("f16",)
    """The types that the wheel derives from its bf16 rows, in the layouts that lack them."""
    odd_sizes: tuple[str, ...] = ("N", "MNK")
    """For each of these sets of sizes, the wheel derives ops that let them be odd."""
    suits_odd_sizes: Callable[[XdlV3], bool] = lambda kernel: kernel.a_dtype == kernel.b_dtype
    adds_epilogues: bool = False
    """Whether Inductor adds a bias or scales. It then shuffles in f32, and it turns the output's
    vector width into a tuple itself."""
    patches: Sequence[Patch] = attrs.field(eq=False)
    """Its header needs each of these to be safe."""
    wmma_rows: str
    """The template whose instances make up the WMMA list."""
    wmma_header: str = ""
    """Where the template is that those are rendered as, if it isn't their own."""
    wmma_patches: Sequence[Patch] = attrs.field(default=(), eq=False)


_MULTI_D = f"{DEVICE_HEADERS}/device_gemm_multiple_d_xdl_cshuffle_v3.hpp"
_WMMA_MULTI_D = f"{DEVICE_HEADERS}/device_gemm_multiple_d_wmma_cshuffle_v3.hpp"


MM = Target(
    family=UniversalGemm,
    op_class=CKGemmOperation,
    template="DeviceGemmMultiD_Xdl_CShuffle_V3",
    header=_MULTI_D,
    rendered_family=BatchedGemm,
    as_rendered=as_batched,
    unrenderable=("permute_a", "permute_b"),
    types_from_bf16=("f16", "f32"),
    adds_epilogues=True,
    wmma_rows="DeviceGemm_Wmma_CShuffleV3",
    wmma_header=_WMMA_MULTI_D,
    patches=[*gemm_patches(_MULTI_D), unsplit(_MULTI_D)],
    wmma_patches=[*gemm_patches(_WMMA_MULTI_D, output="E"), unsplit(_WMMA_MULTI_D)],
)
BMM = Target(
    family=BatchedGemm,
    op_class=CKBatchedGemmOperation,
    template=BatchedGemm.template,
    header=BatchedGemm.header,
    rendered_family=BatchedGemm,
    unrenderable=("d_layouts", "d_dtypes"),
    wmma_rows="DeviceBatchedGemmMultiD_Wmma_CShuffleV3",
    patches=gemm_patches(BatchedGemm.header),
)
CONV = Target(
    family=GroupedConvFwd,
    op_class=CKGroupedConvFwdOp,
    template=GroupedConvFwd.template,
    header=GroupedConvFwd.header,
    rendered_family=GroupedConvFwd,
    unrenderable=("d_layouts", "d_dtypes"),
    requirements=_without_groups,
    odd_sizes=("C", "CK"),
    suits_odd_sizes=_takes_few_channels,
    wmma_rows="DeviceGroupedConvFwdMultipleABD_Wmma_CShuffle_V3",
    patches=convolution_patches(GroupedConvFwd.header),
)
TARGETS = {target.family.family: target for target in (MM, BMM, CONV)}


def targets_in(tree: CkTree) -> list[Target]:
    """An older CK lacks some of the templates that Inductor renders."""
    return [target for target in TARGETS.values() if tree.header(target.header)]


def target_for(operation: Operation) -> Target | None:
    family = family_of(operation)
    return TARGETS.get(family.family) if family else None


def renderings(kernel: XdlV3) -> list[XdlV3]:
    """Each form in which Inductor may compile an instance. All must be sound."""
    target = TARGETS[kernel.family]
    plain = target.as_rendered(kernel)
    return [plain, attrs.evolve(plain, shuffle_dtype="f32")] if target.adds_epilogues else [plain]


def requirements_in_inductor(kernel: Family, gpu: Gpu) -> Requirements[Any]:
    """What a problem must be for Inductor to offer an instance, and for CK then to run it."""
    assert isinstance(kernel, XdlV3)
    without_launcher = attrs.evolve(kernel.requirements(gpu), of_strides=())
    return TARGETS[kernel.family].requirements(kernel, without_launcher)
