"""`make verdicts`: ask the real compiler about seeded mutations of real instances.

`BATCHES="0 1"` picks the batches. Each result is cached as it arrives, so a run can be resumed.
"""

import functools
import logging
import os
import re
import sys
from collections import Counter

import ck_gen
from tools.support import mutations
from tools.support.paths import folders_of_families
from tools.support.toolchain import ROCM

TIME_LIMIT = 900


@functools.cache
def library_for(arch):
    return ck_gen.load(folders=folders_of_families(arch), arch=arch)


def results_by_row(rows, library, command, **options):
    if not rows:
        return []
    kernels = [mutations.kernel_of(row, library) for row in rows]
    catalog = ck_gen.load(*kernels, arch=library.gpu.name)
    report = command(catalog, timeout=TIME_LIMIT, **options)
    results = {catalog[result.id].typed: result for result in report.results}
    return [(row, results[kernel]) for row, kernel in zip(rows, kernels, strict=True)]


def measure(library, batch, rows):
    """Those that compile though a rule refuses them are run, to see which side is right."""
    refused = [row for row in rows if mutations.kernel_of(row, library).violations(library.gpu)]
    to_run = [row for row in rows if batch.verifies_all and row not in refused]
    others = [row for row in rows if row not in to_run]
    for row, result in results_by_row(others, library, ck_gen.compile_instances, device_only=True):
        row |= {"status": result.status, "error": result.error[:160]}
    to_run += [row for row in refused if row["status"] == "ok"]
    for row, result in results_by_row(to_run, library, ck_gen.verify):
        if unbuilt := re.fullmatch(r"compile: (\w+): (.*)", result.cause):
            row |= {"status": unbuilt[1], "error": unbuilt[2][:160]}
        else:
            row |= {"status": "ok", "error": result.cause[:160], "verified": result.status}


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    os.environ |= {"ROCM_PATH": str(ROCM), "NO_EARLY_INLINING": "1"}
    for number in list(map(int, sys.argv[1:])) or range(len(mutations.BATCHES)):
        batch = mutations.BATCHES[number]
        library = library_for(batch.arch)
        rows = list(mutations.drawn(library, number))
        measure(library, batch, rows)
        mutations.store(number, rows)
        tally = Counter()
        for row in rows:
            broken = mutations.kernel_of(row, library).violations(library.gpu)
            if mutations.works(row) if broken else mutations.fails(row):
                print("disagreement:", library[row["base"]].family, row, *broken)
            tally[row.get("verified", row["status"]), "refused" if broken else "accepted"] += 1
        print(f"batch {number}: {dict(tally)}", flush=True)


if __name__ == "__main__":
    main()
