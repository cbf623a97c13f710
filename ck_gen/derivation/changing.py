"""Work out which fields of an instance outlast a change to others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation import shuffle, waves
from ck_gen.derivation.alignment import alignment_limits, own_limits
from ck_gen.derivation.request import TILE_FIELDS, Request, read_request, signature_fields
from ck_gen.derivation.setting import elements_in_a_load
from ck_gen.derivation.templates import family_for, fields_taken_by
from ck_gen.derivation.transfers import transfer_fields
from ck_gen.families.shared.tiled import Fields, Tiled
from ck_gen.problems.signature import Preshuffled
from ck_gen.problems.signature_text import bias_layout

_PRODUCT_TYPES = ("a_compute_dtype", "b_compute_dtype", "a_lds_dtype", "b_lds_dtype", "acc_dtype")
_EPILOGUE = ("c_op", "d_dtypes", "d_layouts")
_TUNING = {
    *(*waves.FIELDS, *transfer_fields("a"), *transfer_fields("b"), *shuffle.FIELDS),
    *("a_lds_extra", "b_lds_extra", "c_vectors"),
}
# If a field on the left changes, those on the right are derived again, and so change in turn.
_DEPENDENTS = (
    (("a_dtype", "b_dtype", "a_compute_dtype", "b_compute_dtype"), _PRODUCT_TYPES),
    (("a_dtype", "b_dtype", "c_dtype", *_EPILOGUE), ("shuffle_dtype",)),
    (("a_layout",), ("spatial_dims",)),
    (TILE_FIELDS[:2], waves.FIELDS),
    (waves.FIELDS, (*waves.GRID_FIELDS, *shuffle.FIELDS)),
    (("c_layout", "m_xdl_per_shuffle", "n_xdl_per_shuffle"), shuffle.FIELDS),
    (("block_size", "k_per_block", "a_layout", "ak1", "a_vector_dim"), transfer_fields("a")),
    (("block_size", "k_per_block", "b_layout", "bk1", "b_vector_dim"), transfer_fields("b")),
    (("a_cluster",), ("a_vector", "a_lds_vector")),
    (("b_cluster",), ("b_vector", "b_lds_vector")),
    (("c_cluster",), ("c_vector",)),
    (("c_vector", *_EPILOGUE), ("c_vectors",)),
)


class Change(NamedTuple):
    family: type[Tiled]
    requests: list[Request]
    """The first keeps the most of the base. The last keeps only what a user decides."""


def read_change(
    base: Tiled, keys: Mapping[str, Any], named: type[Tiled] | None, gpu: Gpu
) -> Change:
    old = base.keywords() | {"c_vector": base.c_vector}
    asked = read_request(keys, gpu, inherited=old)
    replaced = _replaced(base, keys)
    computed = signature_fields(base.signature()).keys() - replaced
    whole = asked._replace(
        fields={field: old[field] for field in computed & old.keys()} | asked.fields
    )
    family = family_for(whole, named or _stays_in(base, keys), gpu)
    given = family.checked(asked.fields)

    kept = {field: value for field, value in old.items() if field not in replaced}
    kept = _in_the_same_bytes(_with_ds_following(kept, given), given)
    limits = own_limits(base, gpu)
    aligned = alignment_limits(asked.alignment, base, gpu)
    changed = {field for field, value in given.items() if old.get(field) != value}
    changed |= replaced | aligned.keys() | (old.keys() - kept.keys())
    stale = set(aligned)
    for causes, dependents in _DEPENDENTS:
        if not (changed | stale).isdisjoint(causes):
            stale.update(dependents)

    widest = {field: width for field, width in limits.items() if field not in aligned}
    requests = []
    for dropped in (stale, stale | _TUNING):
        rest = {field: value for field, value in kept.items() if field not in dropped}
        requests.append(asked._replace(fields=fields_taken_by(family, rest) | given, widest=widest))
    return Change(family, requests)


def _restates_signature(keys: Mapping[str, Any]) -> bool:
    """A dtype with words after its types says all that the instance is to compute."""
    return "+" in str(keys.get("dtype", ""))


def _replaced(base: Tiled, keys: Mapping[str, Any]) -> set[str]:
    if _restates_signature(keys):
        return signature_fields(base.signature()).keys() - _TUNING - set(TILE_FIELDS)
    return set(_EPILOGUE) if "epilogue" in keys else set()


def _stays_in(base: Tiled, keys: Mapping[str, Any]) -> type[Tiled] | None:
    """A template for block scales or a preshuffled B can't do without them."""
    signature = base.signature()
    is_special = signature.a.scales or isinstance(signature.b.blocks, Preshuffled)
    return None if is_special and _restates_signature(keys) else type(base)


def _with_ds_following(kept: Fields, given: Fields) -> Fields:
    """D that are like the output, as a bias is, stay so."""
    count = len(kept.get("d_dtypes", ()))
    if len(given.get("d_dtypes", range(count))) != count:
        return {field: value for field, value in kept.items() if field != "d_layouts"}
    if not count or set(kept["d_layouts"]) != {bias_layout(kept["c_layout"])}:
        return kept
    new = kept | given
    following = {"d_layouts": (bias_layout(new["c_layout"]),) * count}
    if set(kept["d_dtypes"]) == {kept["c_dtype"]}:
        following["d_dtypes"] = (new["c_dtype"],) * count
    return kept | following


def _in_the_same_bytes(kept: Fields, given: Fields) -> Fields:
    """With elements of another width, the tile keeps its bytes, and so each thread its part."""
    fields, growths = dict(kept), []
    for name in "abc":
        old, new = (each[f"{name}_dtype"] for each in (given | kept, kept | given))
        growth = elements_in_a_load(new) / elements_in_a_load(old)
        if name != "c":
            growths.append(growth)
        if growth != 1:
            fields.pop(f"{name}_vector")
            fields.pop(f"{name}_lds_vector", None)
            if f"{name}k1" in fields:
                fields[f"{name}k1"] = max(int(fields[f"{name}k1"] * growth), 1)
    return fields | {"k_per_block": max(int(kept["k_per_block"] * min(growths)), 1)}
