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
from unittest import mock

import ck_gen
from ck_gen.emit.patches import races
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
        yield "first choices", sample.of_first_choices(library)
    yield "derived instances", ck_gen.load(*derived_sample.one_of_each_family(arch), arch=arch)


def finds_the_race_of_cks_own_pipeline():
    """That of the preshuffled block-scale GEMM, which ck-gen otherwise mends."""
    library = ck_gen.load(folders=["gemm_blockscale_wp"]).select("pipeline=v3")
    soonest = min(library, key=lambda entry: (sample.compile_cost(entry), entry.id))
    with mock.patch.dict(races.RACES, clear=True):
        report = ck_gen.verify(library.select(ids=soonest.id), compiler=HIPCC)
    print("unmended, so it must be wrong:", verified.table(report), sep="\n", flush=True)
    return "has a race on byte" in report.results[0].cause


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
        if arch == "gfx942" and not options.few:
            all_right &= finds_the_race_of_cks_own_pipeline()
    return not all_right


if __name__ == "__main__":
    sys.exit(main())
