from .._gemm import GemmOp


class CKGemmOperation(GemmOp):
    """The arguments of `DeviceGemmMultiD_Xdl_CShuffle_V3`."""

    family = "universal_gemm"
