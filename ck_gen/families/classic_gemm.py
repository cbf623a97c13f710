"""`DeviceGemm_Xdl_CShuffle`: C = A B, from before V3, without split-K."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.classic import Classic
from ck_gen.families.shared.fields import DTYPE, POSITIVE, parameter, same_as
from ck_gen.families.shared.gemm import Gemm
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.problems.signature import Signature


@attrs.frozen(kw_only=True)
class ClassicGemm(Gemm, Classic):
    """`DeviceGemm_Xdl_CShuffle`: C = A B, from before V3, without split-K."""

    family: ClassVar[str] = "classic_gemm"
    template: ClassVar[str] = "DeviceGemm_Xdl_CShuffle"
    interface: ClassVar[str] = "DeviceGemm"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_gemm_xdl_cshuffle.hpp"
    arguments: ClassVar[str] = "a, b, c, M, N, K, stride_a, stride_b, stride_c, a_op, b_op, c_op"
    takes_split_k: ClassVar[bool] = False

    c_vector: int = parameter("CShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))

    def in_whole_tiles(self) -> set[str]:
        # CK's own check passes a partial tile along K, but its kernel then leaves that tile out.
        return set("MNK") - set(self.padded())

    def type_string(self, gpu: Gpu) -> TypeString:
        values = [
            *(self.padding, self.block_size, *self.tile_sizes().values(), self.ak1, self.bk1),
            *(self.m_per_xdl, self.n_per_xdl, self.m_xdl_per_wave, self.n_xdl_per_wave),
            *(self.a_vector, self.b_vector, self.m_xdl_per_shuffle, self.n_xdl_per_shuffle),
        ]
        return TypeString.of(
            self.template, values, LoopScheduler=self.scheduler, PipelineVersion=self.pipeline
        )

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return ["gemm"] if asked.is_plain else []

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        return [KernelName("kernel_gemm_xdl_cshuffle_v1", cls.header, COMPUTED_BY_CK)]
