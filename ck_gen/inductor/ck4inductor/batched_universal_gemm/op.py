from .._gemm import GemmOp


class CKBatchedGemmOperation(GemmOp):
    """The arguments of `DeviceBatchedGemmMultiD_Xdl_CShuffle_V3`."""

    family = "batched_gemm"
