import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError
from tools.support.paths import MINI, ROOT, SOURCES, V3_FAMILIES

PINNED_IDS = {
    "batched_gemm": "fc883a322539",
    "grouped_conv_fwd": "dc6b9dcb809b",
    "universal_gemm": "d5b579e74b22",
}


def test_ids_never_change():
    """Users store ids. If this fails, fix the code and not the test."""
    catalog = ck_gen.load(*(SOURCES / f"{name}.cpp" for name in V3_FAMILIES), ck=MINI)
    assert {entry.family: entry.id for entry in catalog} == PINNED_IDS


def test_names_are_short_unique_identifiers(real):
    assert len({entry.name for entry in real}) == len(real)
    assert all(e.name.isidentifier() and len(e.name) <= 100 and e.name.endswith(e.id) for e in real)


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        (["dtype=bf16"], 1),
        (["padding!=none", "block=256", "scheduler=intra"], 5),
        (["layout=NHWGC/GKYXC", "conv=1x1P0"], 1),
        (["a_dtype=f8"], 1),
        (["dtype=fp16,bf16", "layout=RCR"], 7),
        (["MPerBlock>=256"], 2),
        (["tile=64x*", "padding!=Default"], 1),
        (["a_cluster=8x32x1", "a_lds_extra=false"], 10),
        (["folder=grouped_*"], 2),
        (["b_layout=ColumnMajor", "family=batched_gemm"], 1),
    ],
)
def test_conditions(mini, conditions, count):
    assert len(mini.select(*conditions)) == count


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("dtyp=f16", "did you mean 'dtype'"),
        ("ak1>=many", "compares numbers"),
        ("f16", "is not a condition"),
    ],
)
def test_wrong_conditions(mini, condition, message):
    with pytest.raises(CkGenError, match=message):
        mini.select(condition)


def test_an_empty_selection_says_why(mini, caplog):
    assert not mini.select("pipeline=3")
    assert "pipeline is v1, v2, v3, v4" in caplog.text
    assert not mini.select(ids=[])


def test_lookup_by_id_name_or_start(mini):
    entry = mini.entries[3]
    assert mini[entry.id] is mini[entry.name] is mini[entry.id[:6]] is entry
    with pytest.raises(CkGenError, match="left out: not for gfx942"):
        mini[mini.rejections[0].id]


def assert_loads_back(catalog, file):
    file.write_text(text := ck_gen.listing(catalog, "json"))
    loaded = ck_gen.load(file, ck="nowhere")
    assert loaded == catalog
    assert ck_gen.listing(loaded, "json") == text


def test_a_manifest_loads_back_without_a_tree(tmp_path):
    assert_loads_back(ck_gen.load(ck=MINI, all_folders=True), tmp_path / "m.json")


def test_the_real_librarys_manifest_loads_back(real, tmp_path):
    assert_loads_back(real, tmp_path / "m.json")


def test_a_stored_version_1_manifest_still_opens():
    catalog = ck_gen.load(ROOT / "fixtures/stored/manifest-v1.json")
    assert {entry.family: entry.id for entry in catalog} == PINNED_IDS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*upgrade ck-gen"),
        ('"MPerBlock": 256', '"MPerBlock": 255', "no longer fit its id"),
        ('"instances"', "instances", r"m\.json:\d+: not valid JSON"),
        ('"format"', '"other"', "not a ck-gen-manifest"),
    ],
)
def test_a_wrong_manifest_is_refused(mini, tmp_path, old, new, message):
    (tmp_path / "m.json").write_text(ck_gen.listing(mini, "json").replace(old, new))
    with pytest.raises(CkGenError, match=message):
        ck_gen.load(tmp_path / "m.json")


@given(st.data())
def test_no_damage_to_a_manifest_gives_a_traceback_or_other_instances(mini, tmp_path, data):
    whole = node = json.loads(ck_gen.listing(mini, "json"))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, -1, 0.5, "x", [[]], {"a": 1}, True]))
    (tmp_path / "m.json").write_text(json.dumps(whole))
    try:
        loaded = ck_gen.load(tmp_path / "m.json")
        ck_gen.listing(loaded)
    except CkGenError as error:
        assert error.location
    else:
        assert [entry.id for entry in loaded] == [entry.id for entry in mini]


def test_a_type_string_names_all_that_print_it(cli, mini):
    entry = mini["a55740cf9837"]
    printed = str(entry.type_string(mini.gpu))
    of_an_older_ck = printed.partition(", Kpack")[0].replace("Stages: 2", "Stages: 9")
    assert mini[printed] == mini[of_an_older_ck] == entry
    alike = printed.partition(" BlkSize")[0]
    assert len(mini.select(ids=alike)) == cli("show", alike).stdout.count("type string") == 4
    assert cli("list", "--id", printed, "--format=cpp").stdout.count("\n") == 1
    with pytest.raises(CkGenError, match="4 instances print this"):
        mini[alike]
    with pytest.raises(CkGenError, match="prints this type string"):
        mini[printed.replace("BlkSize: 256", "BlkSize: 64")]
