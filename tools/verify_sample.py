"""`make verify`: run at least 100 instances that between them show everything that ck-gen offers.

Compiling them takes about two hours of processor time, and is cached. Those for gfx90a get all of
CK's options. To halve the time, those for gfx942 are compiled without early inlining.
"""

import logging
import os
import sys

import ck_gen
from ck_gen.report import verified
from tools.support import sample
from tools.support.paths import FAMILY_FOLDERS
from tools.support.toolchain import HIPCC

INSTANCES = 100


def is_right_with_early_inlining(catalog, result, sizes):
    """Without it, a large kernel may be left with flat addresses, which the emulator lacks."""
    os.environ["NO_EARLY_INLINING"] = ""
    is_right = ck_gen.verify(catalog.select(ids=result.id), sizes, compiler=HIPCC).ok
    print(f"{result.id} is {'right' if is_right else 'NOT RIGHT'} with early inlining")
    return is_right


def is_as_expected(catalog, result, sizes=()):
    if result.status == "unjudged":
        return is_right_with_early_inlining(catalog, result, sizes)
    return result.status == "right"


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    catalogs = {
        "CK's library on gfx90a": sample.of_other_gpu(ck_gen.load(arch="gfx90a")),
        "the wheel's derived instances": sample.of_derived("gfx942"),
    }
    library = ck_gen.load(folders=FAMILY_FOLDERS)
    rest = INSTANCES - sum(map(len, catalogs.values()))
    catalogs["CK's library"] = sample.of_library(library, at_least=rest)
    all_right = True
    for title, catalog in catalogs.items():
        os.environ["NO_EARLY_INLINING"] = "" if catalog.gpu.name == "gfx90a" else "1"
        report = ck_gen.verify(catalog, compiler=HIPCC)
        print(f"{title}:\n{verified.table(report)}{verified.summary(report)}\n", flush=True)
        for result in report.results:
            all_right &= is_as_expected(catalog, result)
    return not all_right


if __name__ == "__main__":
    sys.exit(main())
