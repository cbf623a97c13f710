"""Derive instances for the problems that CK's rows leave without a candidate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import attrs

from ck_gen.families import Kernel
from ck_gen.families.shared.xdl import BatchedGemm, Gemm, UniversalGemm

_PLAIN_TYPES = ("f16", "bf16", "f32")


class Candidate(NamedTuple):
    kernel: Kernel
    parent: Kernel | None = None
    """The row of CK that it was derived from."""
    rules: tuple[str, ...] = ()

    def derived(self, kernel: Kernel, rule: str) -> "Candidate":
        return Candidate(kernel, self.parent or self.kernel, (*self.rules, rule))


def problem(kernel: Kernel) -> tuple[object, ...]:
    """What Inductor matches exactly."""
    fields = (f"{x}_{what}" for what in ("dtype", "layout") for x in "abc")
    return kernel.family, *(getattr(kernel, field) for field in fields)


def _retyped(kernel: Kernel, old: str, new: str) -> dict[str, Any]:
    fields = (name for name in kernel.parameter_names() if name.endswith("_dtype"))
    return {field: new for field in fields if getattr(kernel, field) == old}


def f16_from_bf16(kernel: Kernel) -> Kernel | None:
    """Both take two bytes, and their matrix instructions have the same shapes."""
    if kernel.c_dtype != "bf16":
        return None
    changes = _retyped(kernel, "bf16", "f16")
    if "f8" in kernel.a_dtype:
        # The sum is shuffled before it is scaled, when it is far beyond the range of f16.
        changes["shuffle_dtype"] = "f32"
    return attrs.evolve(kernel, **changes)


def f32_from_bf16(k: Kernel) -> Kernel | None:
    """With half as much of K, and vectors of at most 16 bytes, every tile keeps its bytes."""
    if (
        not isinstance(k, UniversalGemm)
        or {k.a_dtype, k.b_dtype} != {"bf16"}
        or min(k.ak1, k.bk1) < 4
    ):
        return None
    halved = {"k_per_block": k.k_per_block // 2, "ak1": k.ak1 // 2, "bk1": k.bk1 // 2}
    vectors = {"c_vector": min(k.c_vector, 4)}
    for x in "ab":
        k1 = halved[f"{x}k1"]
        along_k = getattr(k, f"{x}_vector_dim") == 2
        vectors[f"{x}_vector"] = min(getattr(k, f"{x}_vector"), k1 if along_k else 4)
        vectors[f"{x}_lds_vector"] = min(getattr(k, f"{x}_lds_vector"), k1)
    return k.vary(**_retyped(k, "bf16", "f32"), **halved, **vectors)


def batched_from_universal(kernel: Kernel) -> Kernel | None:
    """Inductor runs both on one grid-level kernel, so their parameters mean the same."""
    is_plain = kernel.a_dtype == kernel.b_dtype and kernel.a_dtype in _PLAIN_TYPES
    return as_batched(kernel) if isinstance(kernel, UniversalGemm) and is_plain else None


def as_batched(kernel: UniversalGemm) -> BatchedGemm:
    shared = BatchedGemm.parameter_names().keys() & kernel.parameter_names()
    return BatchedGemm(**{f: getattr(kernel, f) for f in shared}, c_vectors=(kernel.c_vector,))


# Each fills only the problems that nothing before it serves.
_FILLERS: dict[str, Callable[[Kernel], Kernel | None]] = {
    "f16-from-bf16": f16_from_bf16,
    "f32-from-bf16": f32_from_bf16,
    "batched-from-universal": batched_from_universal,
}


def derive(rows: Iterable[Kernel], is_sound: Callable[[Kernel], bool]) -> list[Candidate]:
    """The rows, and the sound instances that the rules derive from them."""
    pool = [Candidate(kernel) for kernel in rows]
    for name, rule in _FILLERS.items():
        served = {problem(candidate.kernel) for candidate in pool}
        pool += [
            candidate.derived(kernel, name)
            for candidate in pool
            if (kernel := rule(candidate.kernel))
            and problem(kernel) not in served
            and is_sound(kernel)
        ]
    return pool + [narrow for narrow in _narrow_variants(pool) if is_sound(narrow.kernel)]


def _narrow_variants(pool: list[Candidate]) -> Iterator[Candidate]:
    """For odd sizes: a small, a middling and a large padded tile, with scalar accesses."""
    by_problem: dict[object, dict[tuple[int, int], Candidate]] = defaultdict(dict)
    # Only v1 runs with any number of K loops.
    for candidate in sorted(pool, key=lambda c: (c.kernel.pipeline, c.kernel.k_per_block)):
        k = candidate.kernel
        if (
            isinstance(k, Gemm)
            and k.padding == "MNKPadding"
            and k.a_dtype == k.b_dtype in _PLAIN_TYPES
        ):
            by_problem[problem(k)].setdefault((k.m_per_block, k.n_per_block), candidate)
    for by_tile in by_problem.values():
        for size in (16, 64, 128):
            parent = by_tile[
                min(by_tile, key=lambda t: (abs(t[0] - size) + abs(t[1] - max(size, 64)), t))
            ]
            k = parent.kernel
            output = {"c_vectors": (1,)} if isinstance(k, BatchedGemm) else {"c_vector": 1}
            odd_n = k.vary(**output, b_vector=1 if k.b_layout == "Row" else k.b_vector)
            yield parent.derived(odd_n, "scalar-n")
            yield parent.derived(odd_n.vary(a_vector=1, b_vector=1), "scalar-mnk")
