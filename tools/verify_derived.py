"""`make verify-derived`: run more than 100 seeded derived instances, on five GPUs.

It also compiles the first choices for layers that need derived instances, none of which may spill.
Name GPUs or `layers` to run only those parts.
"""

import logging
import os
import sys

import ck_gen
from ck_gen.report import compiled, verified
from tools.support.derived_sample import COUNTS, REAL_LAYERS, seeded
from tools.support.toolchain import HIPCC

_CHOICES_FOR_A_LAYER = {"gfx942": 2, "gfx1100": 1, "gfx1201": 1}


def sample_holds(arch):
    catalog = ck_gen.load(*seeded(arch), arch=arch)
    os.environ["NO_EARLY_INLINING"] = "1"
    report = ck_gen.verify(catalog, compiler=HIPCC)
    print(f"{arch}:\n{verified.table(report)}{verified.summary(report)}\n", flush=True)
    return report.ok


def no_choice_spills(arch):
    """These get all of CK's options, on which the registers depend."""
    shapes = REAL_LAYERS.values()
    catalog = ck_gen.load(shapes=shapes, arch=arch)
    ranking = ck_gen.rank(catalog, shapes, _CHOICES_FOR_A_LAYER[arch])
    ids = [entry.id for ranked in ranking for entry in ranked.candidates if entry.is_derived]
    os.environ["NO_EARLY_INLINING"] = ""
    report = ck_gen.compile_instances(catalog.select(ids=ids), compiler=HIPCC, device_only=True)
    print(f"real layers on {arch}:\n{compiled.table(report)}", flush=True)
    return report.ok and not report.faults([report.arch])


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    parts = sys.argv[1:] or [*COUNTS, "layers"]
    held = [sample_holds(part) for part in parts if part != "layers"]
    if "layers" in parts:
        held += map(no_choice_spills, _CHOICES_FOR_A_LAYER)
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
