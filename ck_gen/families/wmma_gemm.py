"""`DeviceGemm_Wmma_CShuffleV3`: C = A B for RDNA, with split-K."""

from typing import ClassVar

import attrs

from ck_gen.families.shared.fields import DTYPE, POSITIVE, parameter, same_as
from ck_gen.families.shared.tiled import DEVICE_HEADERS
from ck_gen.families.shared.wmma_v3 import WmmaV3


@attrs.frozen(kw_only=True)
class WmmaGemm(WmmaV3):
    """`DeviceGemm_Wmma_CShuffleV3`: C = A B for RDNA, with split-K."""

    family: ClassVar[str] = "wmma_gemm"
    template: ClassVar[str] = "DeviceGemm_Wmma_CShuffleV3"
    interface: ClassVar[str] = "DeviceGemmV2"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_gemm_wmma_cshuffle_v3.hpp"

    c_vector: int = parameter("CShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))
