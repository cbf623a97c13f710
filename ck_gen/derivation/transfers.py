"""The ways in which a block's threads can copy its tiles of A and B to LDS, the usual one first."""

import itertools
import math
from collections.abc import Iterator

from ck_gen.derivation.setting import REGISTER_BYTES, Setting, divisors, elements_in_a_load, halving
from ck_gen.families.shared.swizzle import may_be_miscompiled
from ck_gen.families.shared.tiled import Fields, Triple, is_k_contiguous
from ck_gen.problems.dtypes import data_type

_ROWS = {"a": "m_per_block", "b": "n_per_block"}
_PARTS = ("cluster", "cluster_order", "access_order", "vector_dim", "vector", "lds_vector")
_ALONG_ROWS, _ALONG_K = 1, 2


def transfer_fields(name: str) -> tuple[str, ...]:
    return f"{name}k1", *(f"{name}_{part}" for part in _PARTS)


def k1_options(fields: Fields, setting: Setting) -> Iterator[Fields]:
    """K1 is the run along K that stays together in LDS."""
    of_a, of_b = _k1s("a", fields, setting), _k1s("b", fields, setting)
    pairs = (
        zip(of_a, of_a, strict=True) if setting.habits.has_one_k1 else itertools.product(of_a, of_b)
    )
    return ({"ak1": ak1, "bk1": bk1} for ak1, bk1 in pairs)


def transfer_options(name: str, fields: Fields, setting: Setting) -> Iterator[Fields]:
    k1, dimension = fields[f"{name}k1"], _vector_dim(name, fields, setting)
    tile = fields["k_per_block"] // k1, fields[_ROWS[name]], k1
    widest = setting.widest_vector(f"{name}_vector", fields[f"{name}_dtype"])
    order = (1, 0, 2) if dimension == _ALONG_K else (0, 2, 1)
    wanted = fields.get(f"{name}_vector", widest) if dimension == _ALONG_ROWS else 1
    cluster = fields.get(f"{name}_cluster") or _cluster(tile, fields["block_size"], wanted)
    of_a_thread = [max(length // threads, 1) for length, threads in zip(tile, cluster, strict=True)]
    vectors = halving(math.gcd(of_a_thread[min(dimension, _ALONG_K)], widest))
    paddings = setting.habits.lds_extra
    if dimension == _ALONG_ROWS and may_be_miscompiled(of_a_thread):
        paddings = (max(paddings),)  # safe with any compiler options, such as Inductor's
    for lds_extra, vector in itertools.product(paddings, vectors):
        yield {
            f"{name}_cluster": cluster,
            f"{name}_cluster_order": order,
            f"{name}_access_order": order,
            f"{name}_vector_dim": dimension,
            f"{name}_vector": vector,
            f"{name}_lds_vector": of_a_thread[_ALONG_K],
            f"{name}_lds_extra": lds_extra,
        }


def _vector_dim(name: str, fields: Fields, setting: Setting) -> int:
    if name in setting.habits.loaded_across_k:
        return _ALONG_ROWS
    usual = _ALONG_K if is_k_contiguous(name, fields[f"{name}_layout"]) else _ALONG_ROWS
    dimension: int = fields.get(f"{name}_vector_dim", usual)
    return dimension


def _k1s(name: str, fields: Fields, setting: Setting) -> list[int]:
    if f"{name}k1" in fields:
        return [fields[f"{name}k1"]]
    dtype = fields[f"{name}_dtype"]
    whole_load, least = elements_in_a_load(dtype), REGISTER_BYTES / data_type(dtype).bytes
    k1s = list(halving(whole_load, math.ceil(least)))
    if _vector_dim(name, fields, setting) == _ALONG_K:
        return k1s
    # A thread loads K1 vectors along the rows and transposes them, so a long K1 narrows each.
    of_a_thread = fields[_ROWS[name]] * fields["k_per_block"] // fields["block_size"]
    usual = min(setting.habits.k1_of_transposed, max(of_a_thread // 2, 1))
    return sorted(k1s, key=lambda k1: k1 if k1 > usual else -k1)


def _cluster(tile: Triple, threads: int, wanted_rows: int) -> Triple:
    """As many threads as can share the tile.

    Each should get a multiple of `wanted_rows`, and neighbors should read adjacent memory.
    """
    k0, rows, _ = tile

    def merit(cluster: Triple) -> tuple[int, ...]:
        along_k0, along_rows, _ = cluster
        adjacent = along_rows if wanted_rows > 1 else along_k0
        return along_k0 * along_rows, math.gcd(rows // along_rows, wanted_rows), adjacent

    clusters = (
        (along_k0, along_rows, 1)
        for along_k0 in divisors(max(k0, 1), threads)
        for along_rows in divisors(rows, threads // along_k0)
    )
    return max(clusters, key=merit)
