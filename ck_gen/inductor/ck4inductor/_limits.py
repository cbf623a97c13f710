"""In the wheel, a copy of `ck_gen.limits` takes the place of this module."""

from ck_gen.limits import conv, gemm

__all__ = ["conv", "gemm"]
