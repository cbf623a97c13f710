"""The fields that make an instance compute one stage of a layer of experts."""

from ck_gen.families.shared.experts import GELU, SILU
from ck_gen.families.shared.tiled import Fields
from ck_gen.problems.signature import MX_SCALES, Signature


def why_no_experts(signature: Signature) -> str:
    """Empty if a family may have such an instance."""
    a, b, name = signature.a, signature.b, signature.epilogue.name
    if MX_SCALES in (a.scales, b.scales):
        return "ck-gen has no family for CK's MX experts"
    if b.dtype.bits not in (8, 16) or a.dtype.bits != b.dtype.bits:
        return f"ck-gen has experts of 8 or 16 bits, like their tokens, but not {a.dtype}/{b.dtype}"
    if signature.ds:
        return "CK's experts take no bias, nor any other tensor"
    if name != "PassThrough" and "::" not in name:
        return f"CK's experts know no {name} as a word: they use SiLU, or GELU if you add geglu"
    if bool(a.scales) != (a.dtype.bits == 8):
        return (
            "experts of 8 bits, and no others, need the word rowwise, tensorwise or "
            "scale1x128x128, as in f8/f8/bf16+rowwise"
        )
    if len({"stage1", "stage2"}.intersection(signature.steps)) != 1:
        return "an instance computes one stage, so its dtype ends in +stage1 or +stage2"
    return ""


def expert_fields(signature: Signature) -> Fields:
    steps, scales = signature.steps, signature.a.scales
    fields: Fields = {
        "is_stage1": "stage1" in steps,
        "mul_routed_weight": ("stage1" in steps) == ("doweight_stage1" in steps),
        "activation": GELU if "geglu" in steps else SILU,
    }
    return fields | ({"per_token_quant": bool(scales.rows)} if scales and not scales.k else {})
