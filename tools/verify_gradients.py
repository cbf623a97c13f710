"""`make verify-gradients`: run a sample of the gradients' instances on the emulator.

It takes about half an hour of processor time, and is cached.
"""

import logging
import os
import sys

import ck_gen
from ck_gen.report import verified
from tools.support import gradient_sample
from tools.support.toolchain import HIPCC


def main(arch="gfx942"):
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    os.environ["NO_EARLY_INLINING"] = "1"
    all_right = True
    for catalog in (gradient_sample.derived(arch), gradient_sample.of_library(arch)):
        report = ck_gen.verify(catalog, compiler=HIPCC)
        print(verified.table(report) + verified.summary(report), flush=True)
        all_right &= report.ok
    return not all_right


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
