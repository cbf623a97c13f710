"""Work out which fields of an instance outlast a change to others."""

from collections.abc import Iterable, Mapping
from typing import Any

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation import shuffle, waves
from ck_gen.derivation.alignment import alignment_limits, own_alignment, require_known_sizes
from ck_gen.derivation.request import (
    EVERY_SIZE,
    TILE_FIELDS,
    Request,
    read_request,
    signature_fields,
)
from ck_gen.derivation.setting import elements_in_a_load
from ck_gen.derivation.templates import OPERATION_FIELDS, family_for, fields_taken_by
from ck_gen.derivation.transfers import transfer_fields
from ck_gen.families.shared.fields import FieldError
from ck_gen.families.shared.tiled import Fields, Tiled
from ck_gen.problems.signature import Preshuffled, bias_layout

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
    (("c_cluster", "c_vectors"), ("c_vector",)),
    (("c_vector", *_EPILOGUE), ("c_vectors",)),
)


class Change:
    """Some keys for a base. The instance computes what the base does, except as the keys say."""

    def __init__(self, base: Tiled, keys: Mapping[str, Any], gpu: Gpu) -> None:
        keys = _with_steps_of(base, keys)
        self._base, self._gpu = base, gpu
        self._old = base.keywords() | {"c_vector": base.c_vector}
        self._asked = _read_keys(base, keys, self._old, gpu)
        self._is_restated = "+" in str(keys.get("dtype", ""))
        """A dtype with words after its types says all that the instance is to compute."""

        of_signature = signature_fields(base.signature()).keys() & self._old.keys()
        of_b = of_signature & {*_TUNING, *TILE_FIELDS}
        self._replaced = set(_EPILOGUE if "epilogue" in keys else ())
        if "dtype" in keys:
            self._replaced |= {"a_compute_dtype", "b_compute_dtype"}
        if self._is_restated:
            self._replaced |= of_signature - of_b - {"a_dtype", "b_dtype", "c_dtype"}
        self._still_computed = set() if self._is_restated else of_signature - self._replaced
        self._arranging_b = set() if self._is_restated else of_b
        """The fields of the tile that decide how a permuted or preshuffled B lies."""

    def family(self, named: type[Tiled] | None) -> type[Tiled]:
        signature = self._base.signature()
        was_preshuffled = isinstance(signature.b.blocks, Preshuffled)
        # A template for block scales or a preshuffled B can't do without them.
        must_leave = self._is_restated and (was_preshuffled or signature.a.scales)
        needed = self._still_computed - set(OPERATION_FIELDS)
        request = Request(
            {field: self._old[field] for field in needed} | self._asked.fields,
            self._asked.preshuffles_b or (was_preshuffled and not self._is_restated),
            op=self._base.op,
        )
        return family_for(request, named or (None if must_leave else type(self._base)), self._gpu)

    def requests(self, family: type[Tiled]) -> list[Request]:
        """The first keeps the most of the base. The last keeps only what a user decides."""
        given = family.checked(self._asked.fields)
        self._require_same_b(given)
        require_known_sizes(self._asked.alignment, family)
        kept = _without(self._old, self._replaced)
        kept = _in_the_same_bytes(_with_ds_following(kept, given), given)

        realigned = alignment_limits(self._asked.alignment, self._base, self._gpu).keys()
        changed = {field for field, value in given.items() if self._old.get(field) != value}
        stale = realigned | _dependents({*changed, *realigned, *self._old.keys() - kept.keys()})

        alignment = dict(self._asked.alignment)
        if EVERY_SIZE not in alignment:
            alignment = own_alignment(self._base, self._gpu, except_for=given) | alignment
        rests = (_without(kept, each - self._arranging_b) for each in (stale, stale | _TUNING))
        return [
            Request(fields_taken_by(family, rest) | given, alignment=alignment) for rest in rests
        ]

    def _require_same_b(self, given: Fields) -> None:
        for field in self._arranging_b:
            if given.get(field, self._old[field]) != self._old[field]:
                raise FieldError(
                    f"{field} = {given[field]} would change how B lies in memory; keep "
                    f"{self._old[field]}, or give the whole new dtype"
                )


def _with_steps_of(base: Tiled, keys: Mapping[str, Any]) -> Mapping[str, Any]:
    """The signature of experts is read only as a whole, so new types get the base's words."""
    types, signature = keys.get("dtype"), base.signature()
    if not (signature.steps and isinstance(types, str)) or "+" in types:
        return keys
    return {**keys, "dtype": f"{types}+{signature.dtype.partition('+')[2]}"}


def _read_keys(base: Tiled, keys: Mapping[str, Any], old: Fields, gpu: Gpu) -> Request:
    """New steps come after the base's row-wise scales. Only an empty epilogue removes those."""
    steps = keys.get("epilogue")
    has_scales = base.signature().epilogue.name.startswith("MultiplyMultiply")
    if not (has_scales and steps and isinstance(steps, str)) or "+" in str(keys.get("dtype", "")):
        return read_request(keys, gpu, old, base.op)
    steps = f"rowwise+{steps.strip('+ ').removeprefix('rowwise')}".replace("++", "+")
    request = read_request({**keys, "epilogue": steps}, gpu, old, base.op)
    d_dtypes = (*old["d_dtypes"][:2], *request.fields["d_dtypes"][2:])
    return request._replace(fields=request.fields | {"d_dtypes": d_dtypes})


def _dependents(changed: set[str]) -> set[str]:
    stale: set[str] = set()
    for causes, dependents in _DEPENDENTS:
        if not (changed | stale).isdisjoint(causes):
            stale.update(dependents)
    return stale


def _without(fields: Fields, names: Iterable[str]) -> Fields:
    left_out = set(names)
    return {field: value for field, value in fields.items() if field not in left_out}


def _with_ds_following(kept: Fields, given: Fields) -> Fields:
    """D that are like the output, as a bias is, stay so."""
    count = len(kept.get("d_dtypes", ()))
    if len(given.get("d_dtypes", range(count))) != count:
        return _without(kept, ["d_layouts"])
    if not count or set(kept["d_layouts"]) != {bias_layout(kept["c_layout"])}:
        return kept
    new = kept | given
    following = {"d_layouts": (bias_layout(new["c_layout"]),) * count}
    if set(kept["d_dtypes"]) == {kept["c_dtype"]}:
        following["d_dtypes"] = (new["c_dtype"],) * count
    return kept | following


def _in_the_same_bytes(kept: Fields, given: Fields) -> Fields:
    """With elements of another width, the tile keeps its bytes, and so each thread its part."""
    fields, growth = dict(kept), {}
    for name in "abc":
        old = kept[f"{name}_dtype"]
        growth[name] = elements_in_a_load((kept | given)[f"{name}_dtype"]) / elements_in_a_load(old)
        if growth[name] != 1:
            fields = _without(fields, [f"{name}_vector", f"{name}_lds_vector"])
            if f"{name}k1" in fields:
                fields[f"{name}k1"] = max(int(fields[f"{name}k1"] * growth[name]), 1)
    depth = kept["k_per_block"] * min(growth["a"], growth["b"])
    return fields | {"k_per_block": max(int(depth), 1)}
