"""Choose the C++ type that computes an epilogue, and the type in which it gets each sum."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ck_gen.ck.names import OWN_EPILOGUE_SCOPE, brief, is_provided

_FLOATS = ("f16", "bf16", "f32")
_WITH_BIAS = {(dtype, "f32", dtype) for dtype in _FLOATS}
_FROM_F32 = {(dtype, "f32") for dtype in _FLOATS}
# CK defines an epilogue for some types only, and any other fails to link.
TYPES_IN_CK: Mapping[str, Collection[tuple[str, ...]]] = {
    **dict.fromkeys(("Add", "AddClamp", "AddFastGelu", "AddRelu", "AddSilu"), _WITH_BIAS),
    **dict.fromkeys(("Clamp", "FastGelu", "Scale"), _FROM_F32),
    "Bilinear": {("f16", "f32", "f16"), ("bf16", "bf16", "bf16"), ("f32", "f32", "f32")},
    "MultiplyMultiply": {
        *((out, sum_, "f32", "f32") for out in ("f16", "bf16") for sum_ in ("f32", "i32")),
        ("f16", "i32", "f16", "f16"),
    },
    "Relu": {(dtype, dtype) for dtype in _FLOATS},
}
"""For each epilogue, the types of the output, of the sum and of each D."""

# These are in templates/include/ck/gen/epilogues.hpp.
ACTIVATIONS = ("Relu", "Gelu", "FastGelu", "Silu")
_OWN = re.compile(f"(?P<scales>MultiplyMultiply)?(?P<bias>Add)?({'|'.join(ACTIVATIONS)})?")
STEPS = f"rowwise, then bias, then one of {', '.join(ACTIVATIONS)}"
_OWN_IN_ANY_TYPE = ("Add", "Relu", "AddRelu")
_NOT_COMPUTED_IN_F32 = ("i8", "i32", "f64")


class Chosen(NamedTuple):
    c_op: str
    shuffle_dtype: str


def epilogue_name(c_op: str) -> str:
    """Without the namespace, if that is CK's or ours."""
    return brief(c_op) if is_provided(c_op) else c_op


def is_stateless(operation: str) -> bool:
    """False if it may have arguments, as `Scale` has its factor."""
    name = epilogue_name(operation)
    return name == "PassThrough" or bool(_OWN.fullmatch(name))


def is_known(name: str) -> bool:
    return name in TYPES_IN_CK or bool(_OWN.fullmatch(name))


def choose_epilogue(
    c_op: str, c_dtype: str, d_dtypes: Sequence[str], shuffle_dtypes: Sequence[str]
) -> Chosen | None:
    """CK's own if it takes one of `shuffle_dtypes`, else ours. None if neither takes the types."""
    name = epilogue_name(c_op)
    in_ck = () if c_op.startswith(OWN_EPILOGUE_SCOPE) else TYPES_IN_CK.get(name, ())
    for shuffle_dtype in shuffle_dtypes:
        if (c_dtype, shuffle_dtype, *d_dtypes) in in_ck:
            return Chosen(name, shuffle_dtype)
    takes_output = c_dtype not in _NOT_COMPUTED_IN_F32 or name in _OWN_IN_ANY_TYPE
    if takes_output and _OWN.fullmatch(name) and len(d_dtypes) == ds_of(name):
        return Chosen(f"{OWN_EPILOGUE_SCOPE}::{name}", shuffle_dtypes[0])
    return None


def ds_of(name: str) -> int:
    """How many D a known epilogue takes."""
    if steps := _OWN.fullmatch(name):
        return 2 * bool(steps["scales"]) + bool(steps["bias"])
    _, _, *d_dtypes = min(TYPES_IN_CK[name])
    return len(d_dtypes)
