from .._declined import why_no_gemm
from .._lists import OpList
from .op import CKBatchedGemmOperation

gen_ops_library = OpList("batched_gemm", CKBatchedGemmOperation, why_no_gemm)
gen_ops_library_wmma = OpList("batched_gemm_wmma", CKBatchedGemmOperation, why_no_gemm)
