"""What aiter's shape tables say of a GEMM's signature, in columns and in their names."""

from pathlib import Path

from ck_gen.errors import CkGenError
from ck_gen.io.tables import CsvRow
from ck_gen.shapes.words import preshuffled_word

_FLAGS = {"": False, "false": False, "0": False, "true": True, "1": True}


def dtype_in(row: CsvRow) -> str:
    """The row's `dtype`, with what aiter's columns add to it."""
    quantized = row.text("q_dtype_w")
    types, *words = (row.text("dtype") or quantized).split("+")
    is_shuffled = _flag(row, "bpreshuffle")
    is_scaled = _flag(row, "scaleAB")
    output = row.text("outdtype")
    if quantized and not row.text("dtype"):  # a table of aiter's a8w8 GEMMs
        name = Path(row.location.file).name
        is_shuffled |= "bpreshuffle" in name
        words.append("scale1x128x128" if "blockscale" in name else "rowwise")
        output = output or "bf16"
    elif is_scaled:
        words.append("rowwise")
    if _flag(row, "bias"):
        words.append("bias")
    if is_shuffled:
        words.append(preshuffled_word(types))
    if not types:
        if words:
            raise CkGenError(
                "a row with scales, a bias or shuffled weights needs a dtype", row.location
            )
        return ""
    if output and "/" not in types:
        types = f"{types}/{types}/{output}"
    return "+".join([types, *words])


def _flag(row: CsvRow, name: str) -> bool:
    if (text := row.text(name).lower()) not in _FLAGS:
        raise CkGenError(f"{name} must be True or False, not {text[:40]!r}", row.location)
    return _FLAGS[text]
