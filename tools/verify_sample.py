"""`make verify`: on each emulated GPU, run instances of each family, from CK's library and derived.

Those for gfx942 show everything that ck-gen offers. Compiling them all takes about three hours of
processor time, and is cached. Those for gfx90a get all of CK's options. To halve the time, the
stand-in compiles the others without early inlining.

Name GPUs to run only their part. `--few` runs only three instances for each.
"""

import argparse
import logging
import os
import sys

import ck_gen
from ck_gen.emulator.architectures import ARCHITECTURES
from ck_gen.report import verified
from tools.support import derived_sample, sample
from tools.support.paths import FAMILY_FOLDERS
from tools.support.toolchain import HIPCC


def catalogs_of(arch, *, few):
    library = ck_gen.load(folders=FAMILY_FOLDERS, arch=arch)
    if few:
        yield "CK's library", sample.of_three_families(library)
        return
    if arch == "gfx942":
        yield "CK's library", sample.of_library(library)
        yield "the wheel's derived instances", sample.of_derived(arch)
    else:
        yield "CK's library", sample.of_other_gpu(library)
    yield "derived instances", ck_gen.load(*derived_sample.one_of_each_family(arch), arch=arch)


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    parser = argparse.ArgumentParser()
    parser.add_argument("gpus", nargs="*", default=list(ARCHITECTURES))
    parser.add_argument("--few", action="store_true")
    options = parser.parse_args()
    all_right = True
    for arch in options.gpus:
        os.environ["NO_EARLY_INLINING"] = "" if arch == "gfx90a" else "1"
        for title, catalog in catalogs_of(arch, few=options.few):
            report = ck_gen.verify(catalog, compiler=HIPCC)
            print(
                f"{title} on {arch}:",
                verified.table(report) + verified.summary(report),
                sep="\n",
                flush=True,
            )
            all_right &= report.ok
    return not all_right


if __name__ == "__main__":
    sys.exit(main())
