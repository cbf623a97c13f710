"""`make same-code`: compare the kernels that `compile` builds with those of each instance alone.

It takes about an hour of processor time.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from unittest import mock

import ck_gen
from tools.support import sample
from tools.support.paths import FAMILY_FOLDERS
from tools.support.plain import compile_plainly, machine_code
from tools.support.toolchain import HIPCC

# Beside its neighbour, clang 19 swaps the two factors of this many of its multiplications.
SWAPPED_FACTORS = {"052f168f6fdb": 1}


def smallest_of_each_family(catalog):
    chosen = sample.cover(sample.runnable(catalog), lambda entry: {entry.family})
    return catalog.select(ids=[entry.id for entry in chosen])


def changed_instances(catalog, scratch):
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(scratch / "cache"), CK_GEN_SHARED_CACHE=""):
        report = ck_gen.compile_instances(catalog, compiler=HIPCC)
    if not report.ok:
        raise SystemExit(report.to_json())
    built = machine_code((scratch / "cache").rglob("*.o"), scratch, catalog.gpu.name)

    def has_changed(entry):
        folder = scratch / entry.id
        alone = machine_code([compile_plainly(catalog, entry, folder)], folder, catalog.gpu.name)
        pairs = (zip_longest(code, built.get(kernel, ())) for kernel, code in alone.items())
        changed = sum(own != other for instructions in pairs for own, other in instructions)
        print(f"{entry.name}: {changed} instructions differ in {len(alone)} kernels", flush=True)
        return not alone or changed > SWAPPED_FACTORS.get(entry.id, 0)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return sum(threads.map(has_changed, catalog))


def main():
    catalogs = [
        sample.of_library(ck_gen.load(folders=FAMILY_FOLDERS)),
        smallest_of_each_family(ck_gen.load(arch="gfx1201").select("family=wmma*")),
        smallest_of_each_family(ck_gen.load(arch="gfx90a")),
    ]
    all_same = True
    for catalog in catalogs:
        with tempfile.TemporaryDirectory() as scratch:
            changed = changed_instances(catalog, Path(scratch))
        print(f"{catalog.gpu.name}: {changed} of {len(catalog)} instances changed", flush=True)
        all_same &= not changed
    return not all_same


if __name__ == "__main__":
    sys.exit(main())
