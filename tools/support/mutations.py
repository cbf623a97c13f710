"""Seeded changes to real instances, and what the compiler and `verify` made of them."""

import json
import random
from typing import NamedTuple

import attrs

from ck_gen import CkGenError
from tools.support.paths import GRADIENT_FAMILIES, ROOT, V3_FAMILIES

FOLDER = ROOT / "fixtures/verdicts"
_V3_NAMES = {"pipeline": ["v1", "v2", "v3", "v4", "v5"], "scheduler": ["Intrawave", "Interwave"]}
_CLASSIC_NAMES = {"pipeline": ["v1", "v2"], "scheduler": ["Default", "Interwave"]}
_NEWER_XDL = (
    *("gemm_multi_d", "gemm_block_scale", "gemm_preshuffled", "gemm_block_scale_preshuffled"),
    *("classic_gemm", "classic_conv_fwd", "large_conv_fwd"),
)


class Batch(NamedTuple):
    families: tuple[str, ...]
    size: int
    longest_side: int
    """Of a base's tile. Large tiles take the compiler minutes each."""
    arch: str = "gfx942"
    verifies_all: bool = False
    """Whether those that no rule refuses are run too."""


BATCHES = [
    *[Batch(V3_FAMILIES, 24, 128)] * 3,
    *[Batch(V3_FAMILIES, 24, 64)] * 10,
    Batch(_NEWER_XDL, 84, 64, verifies_all=True),
    Batch(_NEWER_XDL, 7, 512, verifies_all=True),
    Batch(("wmma_gemm", "wmma_gemm_multi_d", "wmma_conv_fwd"), 12, 64, "gfx1201"),
    Batch(GRADIENT_FAMILIES, 60, 64, verifies_all=True),
]


def _changed(field, value, rng, names):
    if field in names:
        return rng.choice([name for name in names[field] if name != value])
    if isinstance(value, bool):
        return not value
    if field.endswith("_vector_dim"):
        return 3 - value
    if field.endswith("_order"):
        return tuple(rng.choice([rng.sample(value, 3), [*value[:2], value[0]]]))
    if isinstance(value, tuple):
        place = rng.randrange(len(value))
        return (*value[:place], _changed("", value[place], rng, names), *value[place + 1 :])
    return max(
        1, rng.choice([value * 2, value * 2, value // 2, value // 2, value * 4, value * 3 // 2])
    )


def drawn(library, number):
    """A row for each mutation: its base's id, and changes to one or two tuning parameters."""
    batch, rng = BATCHES[number], random.Random(number)
    # Pipeline v2 has so many kernels that it too takes minutes.
    sides = f"m_per_block<={batch.longest_side}", f"n_per_block<={batch.longest_side}"
    bases = library.select(*sides, "pipeline!=v2", family=batch.families).runnable()
    by_family = [bases.select(family=name).entries for name in batch.families]
    turn = 0
    while turn < batch.size:
        base = rng.choice(by_family[turn % len(by_family)])
        names = _V3_NAMES if base.typed.tuning().tile.loop == "v3" else _CLASSIC_NAMES
        values = attrs.asdict(base.typed, recurse=False)
        tunable = [
            field
            for field in base.typed.parameter_names()
            if field in names or isinstance(values[field], int | tuple)
            if not field.startswith(("d_", "permute", "spatial", "direct"))
        ]
        fields = rng.sample(tunable, rng.choice([1, 1, 2]))
        changes = {field: _changed(field, values[field], rng, names) for field in fields}
        if batch.verifies_all and not _is_another(base.typed, changes):
            continue
        turn += 1
        yield {"base": base.id, "changes": changes}


def _is_another(kernel, changes):
    """The classic weight gradient can't even be written with a K that K1 doesn't divide."""
    try:
        return kernel.vary(**changes).to_values() and kernel.vary(**changes) != kernel
    except CkGenError:
        return False


def kernel_of(row, library):
    return library[row["base"]].typed.vary(**row["changes"])


def stored(arch="gfx942"):
    files = [file for file in sorted(FOLDER.glob("*.json")) if BATCHES[int(file.stem)].arch == arch]
    return [row for file in files for row in json.loads(file.read_text())]


def store(number, rows):
    text = "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"
    (FOLDER / f"{number:02}.json").write_text(text)


def works(row):
    return row["status"] == "ok" and row.get("verified", "right") == "right"


def fails(row):
    return row["status"] in ("failed", "empty") or row.get("verified") in ("wrong", "failed")
