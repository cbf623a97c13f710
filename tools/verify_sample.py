"""`make verify`: run 100 instances that between them show everything that ck-gen offers.

Compiling them takes about two hours of processor time, and is cached.
"""

import logging
import sys

import ck_gen
from ck_gen.report import verified
from tools.support import sample
from tools.support.toolchain import HIPCC

INSTANCES = 100


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    catalogs = {
        "CK's library on gfx90a": sample.of_other_gpu(ck_gen.load(arch="gfx90a")),
        "the wheel's derived instances": sample.of_derived("gfx942"),
    }
    rest = INSTANCES - sum(map(len, catalogs.values()))
    catalogs["CK's library"] = sample.of_library(ck_gen.load(), at_least=rest)
    all_right = True
    for title, catalog in catalogs.items():
        report = ck_gen.verify(catalog, compiler=HIPCC)
        print(f"{title}:\n{verified.table(report)}{verified.summary(report)}\n", flush=True)
        all_right &= report.ok
    return not all_right


if __name__ == "__main__":
    sys.exit(main())
