"""The GEMMs in the commands of hipBLASLt and rocBLAS, and in the rows of PyTorch's TunableOp."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ck_gen.ck.names import problem_layout
from ck_gen.problems.dtypes import dtype_name
from ck_gen.problems.gemm.shape import GemmShape
from ck_gen.shapes.log_options import Options
from ck_gen.shapes.skipped import SkipError
from ck_gen.shapes.words import bias_word, preshuffled_word, scaled_sum_words

_LETTERS = {"h": "f16", "s": "f32", "d": "f64"}
_GEMM_FUNCTION = re.compile(r"matmul|gemm(_strided)?(_batched)?(_ex\d?)?")
# By the value of hipBLASLt's --scaleA, which had none at first, and then a letter.
_SCALES = {
    **dict.fromkeys(("", "1", "s"), "tensorwise"),
    **dict.fromkeys(("2", "v"), "rowwise"),
    "3": "scale1x1x32+e8m0+e8m0",
}
_ACTIVATIONS = {"relu": "Relu", "gelu": "FastGelu"}
# No signature says what these do.
_OTHER_OPTIONS = (
    *("--grouped_gemm", "--gradient", "--use_e", "--amaxD", "--swizzleB"),
    *("--scaleC", "--scaleD", "--scaleAlpha_vector"),
)
_SIZE = r"(\d{1,18})"
_TUNABLE_ROW = re.compile(
    rf'_(\w+)_[NT]{{2}}"?\s*[,;\t]\s*"?([nt])([nt])_{_SIZE}_{_SIZE}_{_SIZE}(?:_B_{_SIZE})?'
    rf"(?:_ld_{_SIZE}_{_SIZE}_{_SIZE})?(?:_rw_([01]))?(?:_bias_(\w+))?(?!\w)"
)
_TUNABLE_TYPE = re.compile(r"Float8_[^_]+|Float4_e2m1fn_x2|[^_]+")
_TUNABLE_TYPES = {"Float": "f32", "tf32": "f32"}  # it allows tf32, and doesn't demand it


def command_shape(tool: str, options: Options) -> GemmShape:
    """A command that starts like a library's line must go on like one."""
    for sign, names in _options_that_follow(options):
        if not options.has(names):
            raise SkipError(f"it seems cut off, as it has {sign} and no {names.split()[0]}")
    return bench_shape(options, "f32" if tool == "rocblas-bench" else "f16")


def _options_that_follow(options: Options) -> Iterator[tuple[str, str]]:
    """Each sign of a library's line, with an option that the library writes after it."""
    if options.has("--api_method"):
        yield "--api_method", "--d_type -r --precision"
        if options.has("--stride_d"):
            yield "--stride_d", "--compute_type"
        # The versions that log a number for each scale also log an activation of none.
        # People leave that out, and add how to time the kernel.
        if options.has("--scale_type") and options.has_number("--scaleA"):
            yield "--scale_type", "--activation_type --rotating --iters -i"
    function = options.text("-f --function")
    if not _GEMM_FUNCTION.fullmatch(function):
        return
    if "batched" in function:
        yield function, "--batch_count"
    if "_ex" in function and not options.has("-r --precision"):
        yield function, "--compute_type" if options.has("--lda") else "--d_type --c_type"


def bench_shape(options: Options, default_type: str) -> GemmShape:
    function = options.text("-f --function", "gemm")
    if not _GEMM_FUNCTION.fullmatch(function):
        raise SkipError(f"{function[:20]} is not a GEMM")
    if other := next(filter(options.is_on, _OTHER_OPTIONS), None):
        raise SkipError(f"a GEMM with {other}")
    common = options.text("-r --precision", default_type)
    types = [
        _bench_type(options.text(names, common))
        for names in ("--a_type", "--b_type", "--d_type --c_type")
    ]
    return _from_column_major(
        [options.number(name) for name in ("-m --sizem", "-n --sizen", "-k --sizek")],
        options.number("--batch_count", default=1),
        options.text("--transA --transposeA", "N") + options.text("--transB --transposeB", "N"),
        types,
        [options.text(name) for name in ("--lda", "--ldb", "--ldd --ldc")],
        list(_bench_words(options, types)),
    )


def _bench_type(name: str) -> str:
    return _LETTERS.get(name, name.removesuffix("_r"))


def _bench_words(options: Options, types: list[str]) -> Iterator[str]:
    """What the signature has beside its types, in the order in which it is applied."""
    weights, _, output = types
    scales = {
        "" if value is None else _SCALES.get(value, "unknown")
        for value in map(options.switch, ("--scaleA", "--scaleB"))
    }
    if len(scales) > 1 or "unknown" in scales:
        raise SkipError("scales of two kinds, of an unknown kind, or for only one input")
    yield from filter(None, scales)
    addend = _bench_type(options.text("--c_type", output))
    yield from scaled_sum_words(
        options.real("--alpha", 1), options.real("--beta", 0), addend, output
    )
    if options.is_on("--bias_vector"):
        yield bias_word(_bench_type(options.text("--bias_type", "default")), output)
    if (activation := options.text("--activation_type", "none")) != "none":
        yield _ACTIVATIONS.get(activation, activation.capitalize())
    if options.is_on("--swizzleA"):
        yield preshuffled_word(weights)
    computed = [_bench_type(options.text(f"--compute_input_type{name}")) for name in "BA"]
    if all(map(dtype_name, computed)):
        yield "/".join(computed)


def tunable_op_shape(tool: str, rest: str) -> GemmShape:
    if not (row := _TUNABLE_ROW.match(rest)):
        raise SkipError("a TunableOp row without the sizes of a real GEMM")
    names, of_a, of_b, *sizes, batch, lda, ldb, ldc, is_rowwise, bias = row.groups(default="")
    if "Batched" in tool and not batch:
        raise SkipError("it seems cut off, as it is batched and has no batch")
    bias = _TUNABLE_TYPES.get(bias, bias)
    if bias not in ("", "None") and not dtype_name(bias):
        raise SkipError("a bias of an unknown type")
    types = ([_TUNABLE_TYPES.get(name, name) for name in _TUNABLE_TYPE.findall(names)] * 3)[:3]
    words = []
    if tool.startswith("Scaled"):
        words.append("rowwise" if is_rowwise == "1" else "tensorwise")
    if "AndBias" in tool or bias not in ("", "None"):
        words.append(bias_word(bias or "default", types[2]))
    return _from_column_major(
        list(map(int, sizes)), int(batch or 1), of_a + of_b, types, [lda, ldb, ldc], words
    )


def _from_column_major(
    sizes: list[int],
    batch: int,
    transposes: str,
    types: list[str],
    leading: list[str],
    words: list[str],
) -> GemmShape:
    """BLAS computes the transpose of a row-major GEMM, so its A is our B and its m our N."""
    (n, m, k), (b_type, a_type, c_type) = sizes, types
    if not re.fullmatch("[NTC]{2}", transposes.upper()):
        raise SkipError("a transposition that is neither N nor T")
    if any(name.endswith("_c") or name in ("c", "z") for name in types):
        raise SkipError("complex numbers")
    layout = problem_layout(transposes.upper().replace("C", "T"))
    dtype = "+".join([f"{a_type}/{b_type}/{c_type}", *words])
    given = {
        name: int(text)
        for name, text in zip(("ldb", "lda", "ldc"), leading, strict=True)
        if re.fullmatch("[0-9]{1,18}", text)
    }
    return GemmShape(m, n, k, batch, dtype=dtype, layout=layout, **gaps_in(given, m, n, k, layout))


def gaps_in(leading: Mapping[str, int], m: int, n: int, k: int, layout: str) -> dict[str, Any]:
    """The leading dimensions that leave gaps. Benchmarks take a smaller one for none."""
    packed = {"lda": k if layout[0] == "r" else m, "ldb": n if layout[1] == "r" else k, "ldc": n}
    return {name: leading[name] for name, least in packed.items() if leading.get(name, 0) > least}
