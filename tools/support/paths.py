from pathlib import Path

from ck_gen.ck.tree import DEFAULT_FOLDERS

ROOT = Path(__file__).parents[2]
MINI = ROOT / "fixtures/mini_ck"
MINI_HIP = ROOT / "fixtures/mini_hip"
MINI_STD = ROOT / "fixtures/mini_std"
SOURCES = ROOT / "fixtures/sources"
LIBRARY = "library/src/tensor_operation_instance/gpu"
GEMM_HEADER = "include/ck/tensor_operation/gpu/device/impl/device_gemm_xdl_cshuffle_v3.hpp"
GEMM_TABLES = f"{LIBRARY}/gemm_universal/tables.hpp"
GRADIENT_FOLDERS = (
    "grouped_conv2d_bwd_data",
    "grouped_conv2d_bwd_weight",
    "grouped_convnd_bwd_weight",
)
GRADIENT_FAMILIES = (
    "conv_bwd_data",
    *(f"{name}_conv_bwd_weight" for name in ("classic", "v3", "two_stage", "explicit")),
)
# The folders of CK's library that between them have every other family.
FAMILY_FOLDERS = (
    *DEFAULT_FOLDERS,
    "gemm",
    "gemm_ab_scale",
    "gemm_blockscale_wp",
    "gemm_multiply_multiply",
    "gemm_multiply_multiply_wp",
)

# The families of the default folders that are built on V3 kernels. `SOURCES` has a file for each.
V3_FAMILIES = ("universal_gemm", "batched_gemm", "grouped_conv_fwd")


def folders_of_families(arch):
    """The gradients have no family for RDNA's own templates, so one GPU stands for all."""
    return (*FAMILY_FOLDERS, *(GRADIENT_FOLDERS if arch == "gfx942" else ()))
