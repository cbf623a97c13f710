from pathlib import Path

ROOT = Path(__file__).parents[2]
MINI = ROOT / "fixtures/mini_ck"
SOURCES = ROOT / "fixtures/sources"
LIBRARY = "library/src/tensor_operation_instance/gpu"
GEMM_HEADER = "include/ck/tensor_operation/gpu/device/impl/device_gemm_xdl_cshuffle_v3.hpp"
GEMM_TABLES = f"{LIBRARY}/gemm_universal/tables.hpp"
FAMILY_NAMES = ["universal_gemm", "batched_gemm", "grouped_conv_fwd"]
