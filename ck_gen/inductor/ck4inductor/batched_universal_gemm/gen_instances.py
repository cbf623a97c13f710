from .._data import OpList
from .op import CKBatchedGemmOperation

gen_ops_library = OpList("batched_gemm", CKBatchedGemmOperation)
