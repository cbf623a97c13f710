"""`make operations`: put one generated instance of each operation through the device pass."""

import logging
import math
import sys

import ck_gen
from ck_gen.catalog.columns import column
from tools.support.toolchain import HIPCC


def one_of_each(catalog):
    """A small tile on a plain pipeline, which compiles soonest."""

    def effort(entry):
        tile = column(entry.instance, "tile").split("x")
        is_slow = column(entry.instance, "pipeline") not in ("", "v1")
        return is_slow, math.prod(int(size or 1) for size in tile[:2]), entry.id

    broken = {problem.id for problem in ck_gen.check(catalog)}
    sound = sorted((entry for entry in catalog if entry.id not in broken), key=effort, reverse=True)
    return catalog.select(ids=[e.id for e in {e.instance.operation: e for e in sound}.values()])


def main(arch):
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    chosen = one_of_each(ck_gen.load(arch=arch, all_folders=True))
    report = ck_gen.compile_instances(chosen, compiler=HIPCC, device_only=True)
    for result in report.results:
        print(chosen[result.id].kind, result.id, result.status, result.seconds, result.error)
    print(f"{sum(r.status == 'ok' for r in report.results)} of {len(chosen)} operations compile")
    return not report.ok


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
