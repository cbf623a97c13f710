"""Derive instances for the problems that CK's rows leave without a candidate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import attrs

from ck_gen.families.shared.fields import DTYPE
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.inductor.targets import TARGETS, as_batched
from ck_gen.problems.dtypes import FP8_TYPES
from ck_gen.problems.signature import Signature

_PLAIN_TYPES = ("f16", "bf16", "f32")
# A small, a middling and a large tile, as M and N.
_TILES_FOR_ODD_SIZES = ((16, 64), (64, 64), (128, 128))


class Derivation(NamedTuple):
    kernel: XdlV3
    parent: XdlV3 | None = None
    """The row of CK that it was derived from."""
    rules: tuple[str, ...] = ()

    def allows(self, rule: str) -> bool:
        return rule in TARGETS[self.kernel.family].derivations

    def derived(self, kernel: XdlV3, rule: str) -> "Derivation":
        return Derivation(kernel, self.parent or self.kernel, (*self.rules, rule))


def _served_by(kernel: XdlV3) -> tuple[str, Signature]:
    """Each family is a list of its own in Inductor."""
    return kernel.family, kernel.signature()


def _retyped(kernel: XdlV3, old: str, new: str) -> dict[str, Any]:
    return {field: new for field in kernel.fields_of(DTYPE) if getattr(kernel, field) == old}


def _has_plain_inputs(kernel: XdlV3) -> bool:
    return kernel.a_dtype == kernel.b_dtype and kernel.a_dtype in _PLAIN_TYPES


def _f16_from_bf16(kernel: XdlV3) -> XdlV3 | None:
    """Both take two bytes, and their matrix instructions have the same shapes."""
    if kernel.c_dtype != "bf16":
        return None
    changes = _retyped(kernel, "bf16", "f16")
    if kernel.a_dtype in FP8_TYPES:
        # The sum is shuffled before it is scaled, when it is far beyond the range of f16.
        changes["shuffle_dtype"] = "f32"
    return attrs.evolve(kernel, **changes)


def _f32_from_bf16(kernel: XdlV3) -> XdlV3 | None:
    """With half as much of K, and vectors of at most 16 bytes, every tile keeps its bytes."""
    if {kernel.a_dtype, kernel.b_dtype} != {"bf16"} or min(kernel.ak1, kernel.bk1) < 4:
        return None
    ak1, bk1 = kernel.ak1 // 2, kernel.bk1 // 2
    return kernel.vary(
        **_retyped(kernel, "bf16", "f32"),
        k_per_block=kernel.k_per_block // 2,
        ak1=ak1,
        bk1=bk1,
        a_vector=min(kernel.a_vector, ak1 if kernel.a_vector_dim == 2 else 4),
        b_vector=min(kernel.b_vector, bk1 if kernel.b_vector_dim == 2 else 4),
        c_vector=min(kernel.c_vector, 4),
        a_lds_vector=min(kernel.a_lds_vector, ak1),
        b_lds_vector=min(kernel.b_lds_vector, bk1),
    )


def _batched_from_universal(kernel: XdlV3) -> XdlV3 | None:
    """Inductor runs both on one `Gridwise` template, so their parameters mean the same."""
    return as_batched(kernel) if _has_plain_inputs(kernel) else None


# Each fills only the types and layouts that nothing before it serves.
_GAP_FILLERS: dict[str, Callable[[XdlV3], XdlV3 | None]] = {
    "f16-from-bf16": _f16_from_bf16,
    "f32-from-bf16": _f32_from_bf16,
    "batched-from-universal": _batched_from_universal,
}


def derive(rows: Iterable[XdlV3], is_sound: Callable[[XdlV3], bool]) -> list[Derivation]:
    """The rows, and the sound instances that the rules derive from them."""
    pool = [Derivation(kernel) for kernel in rows]
    for name, fill in _GAP_FILLERS.items():
        served = {_served_by(candidate.kernel) for candidate in pool}
        for parent in [candidate for candidate in pool if candidate.allows(name)]:
            kernel = fill(parent.kernel)
            if kernel and _served_by(kernel) not in served and is_sound(kernel):
                pool.append(parent.derived(kernel, name))
    scalars = [*_scalar_gemms(pool), *_scalar_convolutions(pool)]
    return pool + [scalar for scalar in scalars if is_sound(scalar.kernel)]


def _scalar_gemms(pool: list[Derivation]) -> Iterator[Derivation]:
    """For odd sizes: padded tiles that access one element at a time."""
    parents = [c for c in pool if c.allows("scalar-n") and c.kernel.a_dtype == c.kernel.b_dtype]
    for parent in _few_padded_tiles(parents):
        odd_n = parent.kernel.with_c_vector(1)
        if odd_n.b_layout == "Row":
            odd_n = odd_n.vary(b_vector=1)
        yield parent.derived(odd_n, "scalar-n")
        yield parent.derived(odd_n.vary(a_vector=1, b_vector=1), "scalar-mnk")


def _scalar_convolutions(pool: list[Derivation]) -> Iterator[Derivation]:
    """For few channels, such as an image's three. Only pipeline v1 runs so few steps along K."""
    parents = [
        candidate
        for candidate in pool
        if candidate.allows("scalar-c")
        and candidate.kernel.pipeline == "v1"
        and candidate.kernel.a_compute_dtype == candidate.kernel.a_dtype
        and candidate.kernel.tuning().specialization == "Default"  # Inductor takes no other
    ]
    for parent in _few_padded_tiles(parents):
        scalar_inputs = parent.kernel.vary(a_vector=1, b_vector=1)
        yield parent.derived(scalar_inputs, "scalar-c")
        yield parent.derived(scalar_inputs.with_c_vector(1), "scalar-ck")


def _few_padded_tiles(candidates: list[Derivation]) -> Iterator[Derivation]:
    """For each type and layout, the fully padded ones nearest to `_TILES_FOR_ODD_SIZES`."""
    tiles: dict[object, dict[tuple[int, int], Derivation]] = defaultdict(dict)
    # The earliest pipeline wins, since only v1 runs with any number of steps along K.
    for candidate in sorted(candidates, key=lambda c: (c.kernel.pipeline, c.kernel.k_per_block)):
        kernel = candidate.kernel
        if kernel.padding == "MNKPadding":
            tile = kernel.m_per_block, kernel.n_per_block
            tiles[_served_by(kernel)].setdefault(tile, candidate)
    for by_tile in tiles.values():
        for wanted_m, wanted_n in _TILES_FOR_ODD_SIZES:
            _, nearest = min((abs(m - wanted_m) + abs(n - wanted_n), (m, n)) for m, n in by_tile)
            yield by_tile[nearest]
