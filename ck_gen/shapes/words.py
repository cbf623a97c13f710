"""The words of a `dtype` for what other tools' GEMMs do beside multiplying."""

from ck_gen.problems.dtypes import data_type, dtype_name, with_fp8_kind


def bias_word(dtype: str, output: str) -> str:
    name = dtype_name(dtype)
    return "bias" if name in (None, dtype_name(output)) else f"bias:{name}"


def scaled_sum_words(alpha: complex, beta: complex, addend: str, output: str) -> list[str]:
    """For alpha * A B + beta * C. CK takes a whole C as it takes a bias."""
    if beta == 0:
        return [] if alpha == 1 else ["Scale"]
    if (alpha, beta) == (1, 1):
        return [bias_word(addend, output)]
    return ["Bilinear", dtype_name(addend) or addend, "Row"]


def preshuffled_word(dtype: str) -> str:
    """aiter and hipBLASLt shuffle weights in blocks of 16 columns and 16 bytes."""
    name = with_fp8_kind(dtype_name(dtype.split("/")[0]) or dtype, "fnuz")
    return f"preshuffled16x{int(16 / data_type(name).bytes)}"
