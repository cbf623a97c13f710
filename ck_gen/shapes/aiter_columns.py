"""What aiter's shape tables say of a GEMM's signature, in columns and in their names."""

from pathlib import Path

from ck_gen.errors import CkGenError
from ck_gen.io.tables import CsvRow
from ck_gen.shapes.words import preshuffled_word

_FLAGS = {"": False, "none": False, "false": False, "0": False, "true": True, "1": True}


def dtype_in(row: CsvRow) -> str:
    """The row's `dtype`, with what aiter's columns add to it."""
    types, *words = row.text("dtype").split("+")
    output, name = row.text("outdtype"), Path(row.location.file).name
    is_shuffled = _flag(row, "bpreshuffle")
    is_block_scaled = "a8w8_blockscale" in name
    quantized = row.text("q_dtype_w") or ("f8" if is_block_scaled and not types else "")
    if quantized and not words:  # a table of aiter's a8w8 GEMMs, whose `dtype` is the output's
        types, output = quantized, output or types or "bf16"
        is_shuffled |= "bpreshuffle" in name
        words.append("scale1x128x128" if is_block_scaled else "rowwise")
    elif _flag(row, "scaleAB"):
        words.append("rowwise")
    if _flag(row, "bias"):
        words.append("bias")
    if is_shuffled:
        words.append(preshuffled_word(types))
    if types and output and "/" not in types:
        types = f"{types}/{types}/{output}"
    return "+".join([types, *words])


def _flag(row: CsvRow, name: str) -> bool:
    if (text := row.text(name).lower()) not in _FLAGS:
        raise CkGenError(f"{name} must be True or False, not {text[:40]!r}", row.location)
    return _FLAGS[text]
