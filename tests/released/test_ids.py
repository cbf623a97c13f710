"""Users store ids. If one of these fails, mend the code and not the test.

For each operation of `--all` on the pinned tree, `ids.json` has the first ids in sorted order and
a digest of all of them, as the release c89b1cb gave them.
"""

import hashlib
import json
from collections import defaultdict
from unittest import mock

import attrs
import pytest

import ck_gen
from ck_gen.catalog.ids import instance_id
from tests.support.files import edit
from tools.support.paths import GEMM_HEADER, ROOT


def ids_by_operation(catalog):
    groups = defaultdict(list)
    for entry in sorted(catalog, key=lambda entry: entry.id):
        operation = entry.instance.operation
        groups[f"{operation.short_name} in {operation.header.rpartition('/')[2]}"].append(entry.id)
    return {
        name: [*ids[:3], f"sha256:{hashlib.sha256(' '.join(ids).encode()).hexdigest()[:16]}"]
        for name, ids in sorted(groups.items())
    }


@pytest.fixture(scope="module")
def everything(pinned):
    return ck_gen.load(ck=pinned, all_folders=True)


def test_every_operation_keeps_its_ids(everything):
    released = json.loads((ROOT / "fixtures/released/ids.json").read_text())
    assert ids_by_operation(everything) == released


def test_a_new_parameter_changes_an_id_only_where_it_is_not_at_its_default(everything):
    for entry in {entry.instance.operation: entry for entry in everything}.values():
        instance, operation = entry.instance, entry.instance.operation
        novel = attrs.evolve(operation.parameters[-1], name="Novel", default=2, default_from=None)
        newer = attrs.evolve(operation, parameters=(*operation.parameters, novel))
        at_default, changed = (
            attrs.evolve(instance, operation=newer, arguments=(*instance.arguments, value))
            for value in (2, 3)
        )
        assert instance_id(at_default) == entry.id != instance_id(changed), operation.name


def test_the_same_holds_for_an_operation_inside_another(tree):
    source = ROOT / "fixtures/cases/nested_operation/source.cpp"
    # The real templates that the miniature ones are named after have more parameters.
    baselines = {
        "DeviceGemm_Xdl_CShuffleV3": [
            "DeviceGemm_Xdl_CShuffleV3 DeviceGemmV2BScale ADataType CElementwiseOperation "
            "MPerBlock ScaleBlockK"
        ]
    }
    (before,) = ck_gen.load(source, ck=tree)
    header = tree / GEMM_HEADER.replace(".hpp", "_b_scale.hpp")
    edit(header, "ScaleBlockK = 128", "ScaleBlockK = 128, index_t Novel = 2")
    with mock.patch("ck_gen.catalog.ids._baselines", lambda name: baselines.get(name, [])):
        newer = ck_gen.load(source, ck=tree)
        (after,) = newer
        assert after.id == before.id and after.values != before.values
        # Earlier releases counted the new parameter, and users stored the ids that they gave.
        (earlier_id,) = after.other_ids
        assert newer[earlier_id] == after
