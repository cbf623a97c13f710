"""In the wheel, a copy of `ck_gen.limits` takes the place of this module."""

from ck_gen.limits import conv, conv_tensors, gemm

__all__ = ["conv", "conv_tensors", "gemm"]
