"""`make verdicts`: ask the real compiler about seeded mutations of real instances.

`BATCHES="0 1"` picks the batches. Each result is cached as it arrives, so a run can be resumed.
"""

import json
import logging
import os
import random
import sys
from collections import Counter

import attrs

import ck_gen
from tools.support.paths import FAMILY_NAMES, ROOT
from tools.support.toolchain import ROCM

FOLDER = ROOT / "fixtures/verdicts"
BATCH_SIZE = 24
BATCHES = 13
WITH_LARGE_TILES = (0, 1, 2)
TIME_LIMIT = 300
_NAMES = {"pipeline": ["v1", "v2", "v3", "v4", "v5"], "scheduler": ["Intrawave", "Interwave"]}


def _changed(field, value, rng):
    if field in _NAMES:
        return rng.choice([name for name in _NAMES[field] if name != value])
    if isinstance(value, bool):
        return not value
    if field.endswith("_vector_dim"):
        return 3 - value
    if field.endswith("_order"):
        return tuple(rng.choice([rng.sample(value, 3), [*value[:2], value[0]]]))
    if isinstance(value, tuple):
        place = rng.randrange(len(value))
        return (*value[:place], _changed("", value[place], rng), *value[place + 1 :])
    return max(
        1, rng.choice([value * 2, value * 2, value // 2, value // 2, value * 4, value * 3 // 2])
    )


def mutations(library, batch):
    """A base's id and the changes to it: one or two of its tuning parameters."""
    rng = random.Random(batch)
    # Larger tiles and pipeline v2, with its many kernels, take the compiler minutes each.
    most = 128 if batch in WITH_LARGE_TILES else 64
    small = library.select(f"m_per_block<={most}", f"n_per_block<={most}", "pipeline!=v2")
    by_family = [small.select(family=name).entries for name in FAMILY_NAMES]
    for number in range(BATCH_SIZE):
        base = rng.choice(by_family[number % 3])
        values = attrs.asdict(base.typed, recurse=False)
        tunable = [
            field
            for field in base.typed.parameter_names()
            if field in _NAMES or isinstance(values[field], int | tuple)
            if not field.startswith(("d_", "permute", "spatial", "direct"))
        ]
        fields = rng.sample(tunable, rng.choice([1, 1, 2]))
        yield base.id, {field: _changed(field, values[field], rng) for field in fields}


def stored():
    return [row for file in sorted(FOLDER.glob("*.json")) for row in json.loads(file.read_text())]


def judged(library, rows):
    """Each row with the rules that refuse it."""
    return [
        (row, library[row["base"]].typed.vary(**row["changes"]).violations(library.gpu))
        for row in rows
    ]


def works(row):
    return row["status"] == "ok" and row.get("verified", "right") == "right"


def verify_disputed(library, rows):
    """Run those that compile though a rule refuses them, to see which side is right."""
    disputed = [row for row, broken in judged(library, rows) if broken and row["status"] == "ok"]
    kernels = [library[row["base"]].typed.vary(**row["changes"]) for row in disputed]
    if not kernels:
        return
    catalog = ck_gen.load(*kernels)
    results = {catalog[result.id].typed: result for result in ck_gen.verify(catalog).results}
    for row, kernel in zip(disputed, kernels, strict=True):
        row |= {"verified": results[kernel].status, "error": results[kernel].cause[:160]}


def store(batch, rows):
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{batch:02}.json").write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


def measure(library, batch):
    rows = [{"base": base, "changes": changes} for base, changes in mutations(library, batch)]
    kernels = [library[row["base"]].typed.vary(**row["changes"]) for row in rows]
    catalog = ck_gen.load(*kernels)
    report = ck_gen.compile_instances(catalog, device_only=True, timeout=TIME_LIMIT)
    results = {catalog[result.id].typed: result for result in report.results}
    for row, kernel in zip(rows, kernels, strict=True):
        row |= {"status": results[kernel].status, "error": results[kernel].error[:160]}
    verify_disputed(library, rows)
    store(batch, rows)
    return rows


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    os.environ["ROCM_PATH"] = str(ROCM)
    library = ck_gen.load()
    for batch in map(int, sys.argv[1:]) if sys.argv[1:] else range(BATCHES):
        outcomes = judged(library, measure(library, batch))
        for row, broken in outcomes:
            if row["status"] != "unfinished" and works(row) == bool(broken):
                print("disagreement:", row, *broken)
        tally = Counter(
            (row["status"], "refused" if broken else "accepted") for row, broken in outcomes
        )
        print(f"batch {batch}: {dict(tally)}", flush=True)


if __name__ == "__main__":
    main()
