"""What a user asks for: some fields, and short keys that each stand for several."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import (
    CONV_LAYOUTS,
    ELEMENTWISE,
    ELEMENTWISE_SCOPE,
    GEMM_LAYOUTS,
    layout_names,
    layout_text,
    whole_layout,
)
from ck_gen.derivation.epilogues import STEPS, is_known
from ck_gen.derivation.experts import expert_fields, why_no_experts
from ck_gen.errors import CkGenError
from ck_gen.families.shared.fields import POSITIVE, FieldError
from ck_gen.families.shared.tiled import Fields
from ck_gen.problems.dtypes import dtype_name
from ck_gen.problems.kinds import kind_of
from ck_gen.problems.requirements import Violation
from ck_gen.problems.signature import (
    MX_SCALES,
    Operand,
    Permuted,
    Preshuffled,
    Signature,
    named_order,
)
from ck_gen.problems.signature_text import parse_signature

SHORT_KEYS = ("op", "dtype", "epilogue", "layout", "tile", "alignment")
TILE_FIELDS = ("m_per_block", "n_per_block", "k_per_block")
EVERY_SIZE = "*"


class NoInstanceError(CkGenError):
    """The request is understood, but each instance for it would break a rule."""

    def __init__(self, violation: Violation, way_out: str = "") -> None:
        super().__init__(f"no instance exists: {violation}{way_out}")
        self.violation = violation


class Request(NamedTuple):
    fields: Fields
    """Each is kept."""
    preshuffles_b: bool = False
    alignment: Mapping[str, int] = {}
    """What the problems' sizes are multiples of, by their names or for `EVERY_SIZE`."""
    widest: Mapping[str, int] = {}
    """Limits on `a_vector`, `b_vector` and `c_vector`."""
    op: str = ""
    """Empty for a GEMM or a forward convolution, which the layout tells apart."""


def read_request(
    keys: Mapping[str, Any], gpu: Gpu, inherited: Fields | None = None, op: str = ""
) -> Request:
    """`inherited` has the types and layouts to assume where `keys` name none.

    `op` is that of the family or the base, if there is one.
    """
    if "op" in keys:
        asked = kind_of(_text(keys, "op")).op
        if op not in ("", asked):
            raise FieldError(f"op = {asked} doesn't suit a family or a base that computes {op}")
        op = asked
    fields = {key: value for key, value in keys.items() if key not in SHORT_KEYS}
    if "c_vector" in fields:  # a multi-D family has no such field to check it
        _positive("c_vector", fields["c_vector"])
    if "layout" in keys:
        fields = _merged(fields, "layout", layout_fields(_text(keys, "layout"), op))
    elif str(of_input := fields.get(_named("layout", op)[0])) in CONV_LAYOUTS.names:
        fields = layout_fields(str(of_input), op) | fields
    if "tile" in keys:
        fields = _merged(fields, "tile", _tile_fields(keys["tile"]))
    preshuffles_b = False
    if "dtype" in keys or "epilogue" in keys:
        signature = _signature(keys, (inherited or {}) | fields, gpu, op)
        fields = _merged(
            fields, "epilogue" if "epilogue" in keys else "dtype", signature_fields(signature)
        )
        preshuffles_b = isinstance(signature.b.blocks, Preshuffled)
    if "epilogue" in keys:
        fields.setdefault("c_op", "PassThrough")
    return Request(fields, preshuffles_b, _alignment(keys.get("alignment")), op=op)


def layout_fields(text: str, op: str) -> Fields:
    names = layout_names(whole_layout(text))
    if len(names) != 3 or set(names) - {*GEMM_LAYOUTS.names, *CONV_LAYOUTS.names}:
        raise FieldError(f"layout must be like rcr, TN, NHWC or NHWGC/GKYXC/NHWGK, not {text!r}")
    return dict(zip(_named("layout", op), names, strict=True))


def _named(part: str, op: str) -> list[str]:
    """The fields that the key `dtype` or `layout` stands for, in its order."""
    return [f"{name}_{part}" for name in named_order(op)]


def signature_fields(signature: Signature) -> Fields:
    """The fields that make an instance compute this, apart from its layouts."""
    a, b = signature.a, signature.b
    fields = _input_fields("a", a) | _input_fields("b", b) | {"c_dtype": signature.c.dtype.name}
    if (name := signature.epilogue.name) != "PassThrough":
        fields["c_op"] = _operation(name)
    if signature.ds:
        fields["d_dtypes"] = tuple(d.dtype.name for d in signature.ds)
        fields["d_layouts"] = tuple(d.layout for d in signature.ds)
    if signature.shuffled_as:
        fields["shuffle_dtype"] = signature.shuffled_as.name
    if signature.op == "moe":
        if fault := why_no_experts(signature):
            raise NoInstanceError(Violation("signature", fault))
        fields |= expert_fields(signature)
    if a.scales == MX_SCALES:
        fields |= {"scale_block": MX_SCALES.k, "preshuffle_b": isinstance(b.blocks, Preshuffled)}
    elif a.scales and b.scales and "per_token_quant" not in fields:
        if not a.scales.k:
            fault = "no template takes one scale for a whole tensor"
            raise NoInstanceError(Violation("scale", fault))
        fields |= {"m_per_scale": a.scales.rows, "n_per_scale": b.scales.rows}
        fields["k_per_scale"] = a.scales.k
    if isinstance(b.blocks, Permuted):
        fields |= {"permute_b": True, "k_per_block": b.blocks.k}
    if isinstance(b.blocks, Preshuffled):
        fields |= {"n_per_xdl": b.blocks.n, "bk1": b.blocks.k}
    return fields


def _input_fields(name: str, operand: Operand) -> Fields:
    fields: Fields = {f"{name}_dtype": operand.dtype.name}
    if operand.computed_as:
        fields[f"{name}_compute_dtype"] = operand.computed_as.name
    if operand.elementwise != "PassThrough":
        fields[f"{name}_op"] = _operation(operand.elementwise)
    if operand.scales and operand.scales.k and operand.scales != MX_SCALES:
        fields[f"{name}_scale_dtype"] = operand.scales.dtype.name
    return fields


def _operation(name: str) -> str:
    """A signature leaves out CK's namespace."""
    return name if "::" in name else ELEMENTWISE.short(name) or f"{ELEMENTWISE_SCOPE}::{name}"


def _signature(keys: Mapping[str, Any], known: Fields, gpu: Gpu, op: str) -> Signature:
    if "dtype" in keys:
        text = _text(keys, "dtype")
    elif all(f"{name}_dtype" in known for name in "abc"):
        text = "/".join(str(known[field]) for field in _named("dtype", op))
    else:
        raise FieldError("epilogue needs a dtype beside it, such as bf16 or f8/f8/bf16")
    types = text.partition("+")[0].split("/")
    if len(types) not in (1, 3) or not all(map(dtype_name, types)):
        raise FieldError(f"dtype must start like bf16 or f8/f8/bf16, not {text!r}")
    if "epilogue" in keys and (words := _text(keys, "epilogue").strip("+ ")):
        text += f"+{words}"
    layouts = [str(known.get(field, "Row")) for field in _named("layout", op)]
    signature = parse_signature(op, text, layout_text(layouts), gpu.fp8)
    name = signature.epilogue.name
    is_users = "::" in name and name in map(str.strip, text.split("+"))
    if not (name == "PassThrough" or is_known(name) or is_users or op == "moe"):
        if "+stage" in text:
            raise FieldError('only experts have stages, so give op = "moe" too')
        key = "epilogue" if "epilogue" in keys else "dtype"
        raise FieldError(
            f"{key} = {keys[key]!r} has steps that ck-gen can't compose; it takes {STEPS}. For any "
            "other, give c_op by its C++ name, d_dtypes and d_layouts instead"
        )
    return signature


def _tile_fields(tile: object) -> Fields:
    sizes = tile
    if isinstance(tile, str) and re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9})*", tile.strip().lower()):
        sizes = [int(size) for size in tile.lower().split("x")]
    if isinstance(sizes, list) and any("x" in str(size) for size in sizes):
        raise FieldError("tile takes one tile; a spec's [sweep] takes a list of them")
    if not isinstance(sizes, list | tuple) or len(sizes) not in (2, 3):
        raise FieldError(f"tile must be like 128x192x64, or 128x192 for the usual K, not {tile!r}")
    return {field: _positive("tile", size) for field, size in zip(TILE_FIELDS, sizes, strict=False)}


def _alignment(given: object) -> dict[str, int]:
    if not isinstance(given, Mapping):
        return {} if given is None else {EVERY_SIZE: _positive("alignment", given)}
    return {str(size).upper(): _positive("alignment", of) for size, of in given.items()}


def _merged(fields: Fields, key: str, more: Fields) -> Fields:
    """`more` is what a short key stands for."""
    for field in fields.keys() & more.keys():
        own = tuple(fields[field]) if isinstance(fields[field], list) else fields[field]
        if own != more[field]:
            raise FieldError(f"{key} means {field} = {more[field]}, but it is also given as {own}")
    return fields | more


def _positive(key: str, value: object) -> int:
    try:
        return POSITIVE.check(value)
    except ValueError as error:
        raise FieldError(f"{key} takes {error}") from None


def _text(keys: Mapping[str, Any], key: str) -> str:
    if not isinstance(text := keys[key], str):
        raise FieldError(f"{key} must be text, not {text!r}")
    return text
