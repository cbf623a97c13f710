"""`DeviceGemmMultipleD_Wmma_CShuffleV3`: C = op(A B, D...) for RDNA, with split-K."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.fields import (
    DTYPE,
    ELEMENTWISE_OP,
    MATRIX_LAYOUT,
    parameter,
    same_as,
)
from ck_gen.families.shared.multi_d import MultiD
from ck_gen.families.shared.tiled import DEVICE_HEADERS, SHUFFLE_CLUSTER
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.wmma_v3 import WmmaV3
from ck_gen.problems.signature import Signature

_FOLDERS_BY_EPILOGUE = {
    "Add": "gemm_add",
    "AddAddFastGelu": "gemm_add_add_fastgelu",
    "AddFastGelu": "gemm_add_fastgelu",
    "AddMultiply": "gemm_add_multiply",
    "AddRelu": "gemm_add_relu",
    "AddSilu": "gemm_add_silu",
    "Bilinear": "gemm_bilinear",
    "FastGelu": "gemm_fastgelu",
    "MultiplyAdd": "gemm_multiply_add",
    "MultiplyMultiply": "gemm_multiply_multiply",
}


@attrs.frozen(kw_only=True)
class WmmaGemmMultiD(MultiD, WmmaV3):
    """`DeviceGemmMultipleD_Wmma_CShuffleV3`: C = op(A B, D...) for RDNA, with split-K."""

    family: ClassVar[str] = "wmma_gemm_multi_d"
    template: ClassVar[str] = "DeviceGemmMultipleD_Wmma_CShuffleV3"
    interface: ClassVar[str] = "DeviceGemmMultipleDSplitK"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_gemm_multiple_d_wmma_cshuffle_v3.hpp"

    c_layout: str = parameter("ELayout", MATRIX_LAYOUT)
    c_dtype: str = parameter("EDataType", DTYPE)
    c_op: str = parameter("CDEElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    c_cluster: tuple[int, ...] = parameter(
        "CDEShuffleBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        folder = _FOLDERS_BY_EPILOGUE.get(asked.epilogue.name)
        return [folder] if folder and gpu.has_wmma else []

    def type_string(self, gpu: Gpu) -> TypeString:
        layouts = (self.a_layout, self.b_layout, *self.d_layouts, self.c_layout)
        letters = "".join(layout[0] for layout in layouts)
        return super().type_string(gpu)._replace(values=(self.padding, letters))
