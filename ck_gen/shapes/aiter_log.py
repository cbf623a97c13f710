"""The GEMMs and the layers of experts that aiter logs as it looks for their tuned kernels."""

import re
from pathlib import PurePosixPath

from ck_gen.errors import CkGenError, Location
from ck_gen.io.tables import row_of
from ck_gen.problems.shape import Shape
from ck_gen.shapes.aiter_columns import dtype_in
from ck_gen.shapes.rows import shape_in
from ck_gen.shapes.skipped import SkipError

_GEMM = re.compile(r"shape (?:is )?(?:B:(?P<B>\d+), )?M:(?P<M>\d+), N:(?P<N>\d+), K:(?P<K>\d+)")
_TABLE = re.compile(r" in (\S+\.csv)")
_SETTING = re.compile(r"\b(q_dtype_w|dtype|otype|bias|scaleAB|bpreshuffle)(?:[=:]| is )'?([\w.]+)")
_KEY_OF_EXPERTS = re.compile(r" for \(([^()]*)\)")
# Newer keys start with the GPU, in one value or two.
_COLUMNS_OF_EXPERTS = (
    *("token", "model_dim", "inter_dim", "expert", "topk", "act_type", "dtype"),
    *("q_dtype_a", "q_dtype_w", "q_type", "use_g1u1", "doweight_stage1"),
)


def logged_shape(line: str) -> Shape:
    """A line says what a row of aiter's tables would, and names the table."""
    cells, table = (_experts(line), "") if line.startswith("[") else _gemm(line)
    row = row_of(cells, Location(table))
    try:
        if not (dtype := dtype_in(row)):
            raise SkipError(
                "neither the line nor the name of aiter's table says the GEMM's types; after its "
                "K, add q_dtype_w:int8 or q_dtype_w:fp8 if it has row-wise scales"
            )
        return shape_in(row, dtype=dtype, layout="rcr")
    except CkGenError as error:
        raise SkipError(error.message) from None  # its location is not in the log


def _gemm(line: str) -> tuple[dict[str, str], str]:
    sizes, named = _GEMM.match(line), _TABLE.search(line)
    if not (sizes and (named or "will use default" in line)):
        raise SkipError("a line of aiter's that is cut off, or of an unknown form")
    table = PurePosixPath(named[1]).name if named else ""
    if "mxscale" in table:
        raise SkipError("aiter's batched GEMM with block scales in e8m0")
    settings = dict(_SETTING.findall(line))
    if sizes["B"] and "dtype" not in settings:  # its only other batched GEMM
        settings["q_dtype_w"] = "i8"
    return sizes.groupdict("") | settings | {"outdtype": settings.get("otype", "")}, table


def _experts(line: str) -> dict[str, str]:
    key = _KEY_OF_EXPERTS.search(line)
    # An enumerator is printed as `'QuantType.No'`, or as `<QuantType.No: 0>`.
    values = [re.sub(r"[\s'<]|:.*", "", value) for value in (key[1] if key else "").split(",")]
    if len(values) - len(_COLUMNS_OF_EXPERTS) not in (0, 1, 2):
        raise SkipError("a line of aiter's that is cut off, or of an unknown form")
    return dict(zip(_COLUMNS_OF_EXPERTS, values[-len(_COLUMNS_OF_EXPERTS) :], strict=True))
