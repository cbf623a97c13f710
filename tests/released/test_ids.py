"""Users store ids. If one of these fails, mend the code and not the test.

For each operation of `--all` on the pinned tree, `ids.json` has the first ids in sorted order and
a digest of all of them, as the release c89b1cb gave them.
"""

import hashlib
import json
from collections import defaultdict

import pytest

import ck_gen
from tools.support.paths import ROOT


def ids_by_operation(catalog):
    groups = defaultdict(list)
    for entry in sorted(catalog, key=lambda entry: entry.id):
        operation = entry.instance.operation
        groups[f"{operation.short_name} in {operation.header.rpartition('/')[2]}"].append(entry.id)
    return {
        name: [*ids[:3], f"sha256:{hashlib.sha256(' '.join(ids).encode()).hexdigest()[:16]}"]
        for name, ids in sorted(groups.items())
    }


@pytest.mark.pinned_tree
def test_every_operation_keeps_its_ids(pinned):
    released = json.loads((ROOT / "fixtures/released/ids.json").read_text())
    assert ids_by_operation(ck_gen.load(ck=pinned, all_folders=True)) == released
