from .._config import set_ck_dir
from .._declined import why_no_gemm
from .._lists import OpList
from .op import CKGemmOperation

set_ck_dir()  # Inductor imports this module before it looks at that setting

gen_ops_library = OpList("universal_gemm", CKGemmOperation, why_no_gemm)
gen_ops_library_wmma = OpList("universal_gemm_wmma", CKGemmOperation, why_no_gemm)
gen_ops_preselected = OpList("preselected", CKGemmOperation, why_no_gemm)


def default_instances() -> list[CKGemmOperation]:
    """The preselected ops that pad every dimension, and so need no divisible sizes."""
    return [op for op in gen_ops_preselected() if op.gemm_specialization.endswith("::MNKPadding")]
