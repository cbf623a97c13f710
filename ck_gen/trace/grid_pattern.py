"""Read a `Gridwise` template's arguments without its declaration, for a kernel of any CK.

Parameters come and go between versions, but these stay in one order: the types, the element-wise
operations, the sizes of the tile, the transfers of A and of B, the shuffle, and the pipeline.
"""

import itertools
import re
from collections.abc import Sequence

from ck_gen.ck import names
from ck_gen.ck.names import brief
from ck_gen.model import Value
from ck_gen.spelling import printed_arguments

BUILT_IN_TYPES = {
    **dict.fromkeys(("_Float16", "half"), "ck::half_t"),
    **dict.fromkeys(("unsigned short", "__bf16", "std::bfloat16_t"), "ck::bhalf_t"),
    "signed char": "int8_t",
    "int": "int32_t",
    "unsigned int": "uint32_t",
    "long": "int64_t",
    "_BitInt(19)": "ck::tf32_t",
}
"""CK's names for them, in any version."""

_INTEGER = re.compile(r"(?:\(([\w: ]+)\))?(-?\d{1,18})[ul]*")
# Each lists its names in the order of their values.
_ENUMERATIONS = {
    "GemmSpecialization": ("padding", names.PADDINGS),
    "BlockGemmPipelineScheduler": ("scheduler", names.SCHEDULERS),
    "BlockGemmPipelineVersion": ("pipeline", names.PIPELINES),
    "LoopScheduler": ("scheduler", names.CLASSIC_SCHEDULERS),
    "PipelineVersion": ("pipeline", names.CLASSIC_PIPELINES),
}
_TILE = (
    *("m_per_block", "n_per_block", "k_per_block", "ak1", "bk1"),
    *("m_per_xdl", "n_per_xdl", "m_xdl_per_wave", "n_xdl_per_wave"),
)
_SCALES = ("m_per_scale", "n_per_scale", "k_per_scale")
_BEFORE_THE_TILE = {
    1: ("block_size",),
    2: ("prefetch_stages", "block_size"),
    4: ("block_size", *_SCALES),
}
_TRANSFER = ("cluster", "cluster_order", "access_order", "vector_dim", "vector", "lds_vector")
_AFTER_THE_TILE = (
    *(f"{operand}_{name}" for operand in "ab" for name in (*_TRANSFER, "resets", "lds_extra")),
    *("m_xdl_per_shuffle", "n_xdl_per_shuffle", "c_cluster"),
)


def printed_value(text: str, type_names: dict[str, str]) -> Value:
    if text.startswith(("ck::Sequence<", "ck::Tuple<")):
        return tuple(printed_value(part, type_names) for part in printed_arguments(text))
    if number := _INTEGER.fullmatch(text):
        return int(number[2])
    if text in ("false", "true"):
        return int(text == "true")
    return type_names.get(text, text)


def fields_by_pattern(arguments: Sequence[str]) -> dict[str, str]:
    """Only the types if the arguments don't follow the pattern."""
    texts = [brief(printed_value(text, BUILT_IN_TYPES)) for text in arguments]
    start = next((i for i, text in enumerate(arguments) if "ck::Sequence<" in text[:13]), 0)
    fields = _types_and_operations(arguments[:start], texts)
    count = len(list(itertools.takewhile(str.isdecimal, reversed(arguments[:start]))))
    before = _BEFORE_THE_TILE.get(count - len(_TILE))
    end = start + len(_AFTER_THE_TILE)
    if not before or len(texts) <= end or texts[end - 1].count("x") != 3:
        return fields

    fields |= zip((*before, *_TILE, *_AFTER_THE_TILE), texts[start - count :], strict=False)
    fields["c_vectors" if "<" in arguments[end] else "c_vector"] = texts[end]
    fields.setdefault("c_vector", texts[end].partition("x")[0])
    for argument, following in itertools.pairwise([*arguments, ""]):
        enumerator = _INTEGER.fullmatch(argument)
        known = enumerator and _ENUMERATIONS.get((enumerator[1] or "").rpartition(":")[2])
        if enumerator and known:
            field, vocabulary = known
            fields[field] = dict(enumerate(vocabulary.names)).get(int(enumerator[2]), enumerator[2])
            if field == "pipeline" and (dtype := _data_type(following)):
                fields["a_compute_dtype"] = dtype
    return fields


def _types_and_operations(leading: Sequence[str], texts: Sequence[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    if len(types := list(filter(None, map(_data_type, leading)))) >= 3:
        fields |= {"a_dtype": types[0], "b_dtype": types[1], "c_dtype": types[-1]}
    if len(layouts := [text for text in texts if text in ("Row", "Col")]) >= 3:
        fields |= {"a_layout": layouts[0], "b_layout": layouts[1], "c_layout": layouts[-1]}
    operations = [brief(text) for text in leading if "element_wise::" in text]
    if len(operations) in (2, 3):  # the last may be the user's own, which fits no instance of CK
        fields |= zip(("a_op", "b_op", "c_op"), [*operations, "own"], strict=False)
    return fields


def _data_type(argument: str) -> str:
    name = brief(BUILT_IN_TYPES.get(argument, argument))
    return name if name in names.DATA_TYPES.names else ""
