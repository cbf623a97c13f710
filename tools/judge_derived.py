"""`make judge-derived`: how close derived instances come to CK's rows, and to those of `TABLES`.

`TABLES` are further sources, such as manifests of other projects' kernels.
"""

import sys

import ck_gen
from ck_gen.report.tabulate import text_table
from tools.support.judging import scores
from tools.support.paths import folders_of_families

_SHARES = ("valid", "no narrower", "same")


def main(arch, *sources):
    catalogs = {"CK": ck_gen.load(arch=arch, folders=folders_of_families(arch))}
    catalogs |= {source: ck_gen.load(source, arch=arch) for source in sources}
    rows = [
        [name, family, own["rows"], *(f"{own[share] / own['rows']:.1%}" for share in _SHARES)]
        for name, catalog in catalogs.items()
        for family, own in scores(catalog).items()
    ]
    print(text_table(["source", "family", "rows", *_SHARES], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
