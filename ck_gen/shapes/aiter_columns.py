"""What aiter's shape tables say of a signature, in columns and in their names."""

from pathlib import Path

from ck_gen.errors import CkGenError
from ck_gen.io.tables import CsvRow
from ck_gen.shapes.words import preshuffled_word

_FLAGS = {"": False, "none": False, "false": False, "0": False, "true": True, "1": True}
_ACTIVATION = ("act_type", "activation", "hidden_act")
_OF_EXPERTS = ("q_type", "q_dtype_a", "q_dtype_w", *_ACTIVATION, "use_g1u1", "doweight_stage1")
_ACTIVATIONS = {"silu": "", "gelu": "geglu"}
_SCALES = {
    "no": "",
    "per_token": "rowwise",
    "per_tensor": "tensorwise",
    **dict.fromkeys(("per_1x128", "per_128x128"), "scale1x128x128"),
    "per_1x32": "mx",
}


def dtype_in(row: CsvRow) -> str:
    """The row's `dtype`, with what aiter's columns add to it."""
    if row.text("inter_dim") and row.text(*_OF_EXPERTS):
        return _of_experts(row)
    types, *words = row.text("dtype").split("+")
    output, name = row.text("outdtype"), Path(row.location.file).name
    is_shuffled = _flag(row, "bpreshuffle")
    is_block_scaled = "a8w8_blockscale" in name
    if "a4w4" in name and not types:
        types, words = "f4", ["mx"]
        output = output or "bf16"
        is_shuffled = True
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


def _of_experts(row: CsvRow) -> str:
    """An activation that CK lacks stays as a word, so that the shape is refused by its name."""
    output, scales = row.text("dtype"), _enumerator(row, "q_type") or "no"
    if not output or "/" in output or "+" in output:
        column = next(filter(row.text, _OF_EXPERTS))
        message = f"beside {column}, dtype must be the output's type alone, such as bf16"
        raise CkGenError(message, row.location)
    if scales not in _SCALES:
        known = ", ".join(_SCALES)
        raise CkGenError(f"q_type must be one of {known}, not {scales[:40]!r}", row.location)
    types = [row.text(name) or output for name in ("q_dtype_a", "q_dtype_w")]
    activation = _enumerator(row, *_ACTIVATION) or "silu"
    is_gated = _flag(row, "use_g1u1") or not row.text("use_g1u1")
    words = [
        _SCALES[scales],
        _ACTIVATIONS.get(activation, activation) if is_gated else "ungated",
        "doweight_stage1" * _flag(row, "doweight_stage1"),
    ]
    return "+".join(filter(None, ["/".join([*types, output]), *words]))


def _enumerator(row: CsvRow, *names: str) -> str:
    return row.text(*names).rpartition(".")[2].lower()


def _flag(row: CsvRow, name: str) -> bool:
    if (text := row.text(name).lower().removesuffix(".0")) not in _FLAGS:
        raise CkGenError(f"{name} must be True or False, not {text[:40]!r}", row.location)
    return _FLAGS[text]
