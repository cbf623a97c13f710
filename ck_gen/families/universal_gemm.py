"""`DeviceGemm_Xdl_CShuffleV3`: C = A B, with split-K."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Habits, KernelName
from ck_gen.families.shared.fields import DTYPE, FLAG, POSITIVE, parameter, same_as
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.permutable import Permutable
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.model import Value


@attrs.frozen(kw_only=True)
class UniversalGemm(Permutable, XdlV3):
    """`DeviceGemm_Xdl_CShuffleV3`: C = A B, with split-K."""

    family: ClassVar[str] = "universal_gemm"
    template: ClassVar[str] = "DeviceGemm_Xdl_CShuffleV3"
    interface: ClassVar[str] = "DeviceGemmV2"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_gemm_xdl_cshuffle_v3.hpp"
    is_prunable: ClassVar[bool] = True
    later_added: ClassVar[Mapping[str, Value]] = {"PermuteA": False, "PermuteB": False}

    c_vector: int = parameter("CShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))
    permute_a: bool = parameter("PermuteA", FLAG, default=False)
    permute_b: bool = parameter("PermuteB", FLAG, default=False)

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(passes_on_operations=False)

    def takes_short_fp8_instruction(self) -> bool:
        return math.lcm(self.ak1, self.bk1) < 32

    def type_string(self, gpu: Gpu) -> TypeString:
        lanes_along_k = max(gpu.wave_size // self.m_per_xdl, 1)
        return super().type_string(gpu).plus(Kpack=(self.k_of_one_step(gpu) or 0) // lanes_along_k)

    def rules(self) -> Rules:
        rules = super().rules().plus(first=[_operations_need_no_arguments])
        return rules._replace(then=(_kernel_is_not_empty, *rules.then))

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        multi_d_header = f"{DEVICE_HEADERS}/device_gemm_multiple_d_xdl_cshuffle_v3.hpp"
        return [
            KernelName("kernel_gemm_xdl_cshuffle_v3", cls.header, COMPUTED_BY_CK),
            _NameInInductor("kernel_gemm_xdl_cshuffle_v3_multi_d", multi_d_header, COMPUTED_BY_CK),
        ]


@rule("epilogue")
def _operations_need_no_arguments(kernel: UniversalGemm, gpu: Gpu) -> Iterator[str]:
    for field in ("a_op", "b_op", "c_op"):
        if (name := getattr(kernel, field)) in ("Scale", "Clamp"):
            yield (
                f"{kernel.template} ignores the arguments of {field} = {name}"
                f"{could_be('family', ['gemm_multi_d'])}"
            )


@rule("k-pack")
def _kernel_is_not_empty(kernel: UniversalGemm, gpu: Gpu) -> Iterator[str]:
    """With a K1 too long for the GPU's instructions, CK compiles an empty kernel in silence."""
    is_packed_a = kernel.ak1 >= 32 and kernel.a_dtype == "i4"
    is_packed_b = kernel.bk1 >= 32 and kernel.b_dtype == "i4"
    if is_packed_a or is_packed_b or gpu.has_long_instructions:
        return
    if max(kernel.ak1, kernel.bk1) >= 32:
        yield (
            f"on {gpu.name}, CK leaves the kernel empty unless ak1 = {kernel.ak1} and bk1 = "
            f"{kernel.bk1} are below 32{could_be('they', (8, 16))}"
        )


@attrs.frozen
class _NameInInductor(MultiDKernelName):
    """Inductor runs these instances on the multi-D template, which permutes nothing."""

    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        return {**super().complete(fields, other_arguments), "permute_a": "0", "permute_b": "0"}

    def may_differ(self, fields: Mapping[str, str]) -> set[str]:
        return {"c_op", "shuffle_dtype"}  # for a bias or scales, Inductor rewrites these
