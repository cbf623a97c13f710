"""The ways in which a block's results can pass through LDS to the output, the usual one first."""

import itertools
import math
from collections.abc import Iterator

from ck_gen.derivation.setting import Setting, divisors
from ck_gen.families.shared.tiled import Fields

FIELDS = ("m_xdl_per_shuffle", "n_xdl_per_shuffle", "c_cluster", "c_vector")
WIDEST_C_VECTOR = 8
_USUAL_COLUMNS_AT_ONCE = 64
_MOST_THREADS_IN_A_ROW = 16


def shuffle_options(fields: Fields, setting: Setting) -> list[Fields]:
    """Busy threads count most, then wide vectors, then little LDS."""

    def merit(option: Fields) -> tuple[float, ...]:
        vector, cluster = option["c_vector"], option["c_cluster"]
        usual_threads = min(_USUAL_COLUMNS_AT_ONCE // vector, _MOST_THREADS_IN_A_ROW)
        return (
            vector == fields.get("c_vector", vector),
            math.prod(cluster),
            vector,
            -option["m_xdl_per_shuffle"] * option["n_xdl_per_shuffle"],
            -abs(math.log2(cluster[3] / max(usual_threads, 1))),
        )

    along_m, along_n = _per_shuffle("m", fields), _per_shuffle("n", fields)
    best_of_each = [
        max(_options(fields, setting, *pair), key=merit)
        for pair in itertools.product(along_m, along_n)
    ]
    return sorted(best_of_each, key=merit, reverse=True)


def _per_shuffle(axis: str, fields: Fields) -> list[int]:
    given = fields.get(f"{axis}_xdl_per_shuffle")
    return [given] if given else divisors(fields[f"{axis}_xdl_per_wave"], 2)


def _options(fields: Fields, setting: Setting, along_m: int, along_n: int) -> Iterator[Fields]:
    rows = max(fields["m_per_block"] // fields["m_xdl_per_wave"], 1) * along_m
    columns = max(fields["n_per_block"] // fields["n_xdl_per_wave"], 1) * along_n
    widest = min(setting.widest_vector("c_vector", fields["c_dtype"]), WIDEST_C_VECTOR)
    widest = min(widest, setting.habits.widest_outputs.get(fields["c_dtype"], widest))
    if fields["c_layout"] == "Col":  # CK's vectors run along N only
        widest = 1
    threads = fields["block_size"]
    clusters = [
        (1, divisors(rows, threads // in_a_row)[-1], 1, in_a_row)
        for in_a_row in divisors(columns, threads)
    ]
    for cluster in [fields["c_cluster"]] if "c_cluster" in fields else clusters:
        yield {
            "m_xdl_per_shuffle": along_m,
            "n_xdl_per_shuffle": along_n,
            "c_cluster": cluster,
            "c_vector": math.gcd(columns // cluster[3], fields.get("c_vector", widest)),
        }
