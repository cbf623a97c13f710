"""`DeviceMoeGemm`: a stage of a layer of experts, in 16 bits or with a scale for each row."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.experts import Experts
from ck_gen.families.shared.fields import FLAG, parameter
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS, Fields
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.signature import Scales

_WEIGHTS_BY_INDEX_TYPE = {"i32": 2**31, "u32": 2**32}


@attrs.frozen(kw_only=True)
class MoeGemm(Experts):
    """`DeviceMoeGemm`: a stage of a layer of experts. Inputs of 8 bits have scales."""

    family: ClassVar[str] = "moe_gemm"
    template: ClassVar[str] = "DeviceMoeGemm"
    interface: ClassVar[str] = "DeviceGemmMultipleDSplitKBPreShuffle"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_moe_gemm.hpp"
    arguments: ClassVar[str] = (
        "sorted_ids, expert_ids, sorted_count, a, b, ds, c, tokens, topk, M, N, K, K, K, "
        "stride_ds, N, split_k, a_op, b_op, c_op"
    )
    pipelines: ClassVar[tuple[str, ...]] = ("v1", "v2", "v3")
    d_roles: ClassVar = ("the scales of A", "the scales of B", "the routing weights")

    per_token_quant: bool = parameter("PerTokenQuant", FLAG, default=True)
    """If not, A has one scale, and B one for each expert."""

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        """With CK's default, the offset of an expert wraps around at 2^31 elements."""
        return super().usual_fields(given) | {"index_dtype": "i64"}

    def scales(self) -> tuple[Scales, Scales] | None:
        scales = Scales(data_type("f32"), int(self.per_token_quant), 0)
        return (scales, scales) if data_type(self.a_dtype).bits == 8 else None

    def most_weights(self) -> int:
        if self.index_dtype == "i64":
            return super().most_weights()
        return _WEIGHTS_BY_INDEX_TYPE.get(self.index_dtype, 2**31)

    def type_string(self, gpu: Gpu) -> TypeString:
        """CK has no name for pipeline v3 here."""
        printed = super().type_string(gpu)
        return printed.plus(BlkGemmPipelineVersion="") if self.pipeline == "v3" else printed

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        own = (("ActivationOperation", "activation"),)
        return [MultiDKernelName("kernel_moe_gemm", cls.header, COMPUTED_BY_CK, "MoeGemm$", own)]
