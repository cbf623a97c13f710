import csv
import json
import re
import shutil
from collections import Counter

import pytest

import ck_gen
from ck_gen import BatchedGemm, GroupedConvFwd
from tests.loading.test_changed_templates import add_defaulted, drop_later_added, reorder, spell_out
from tests.support.files import edit
from tools.support.paths import GEMM_HEADER, GEMM_TABLES, LIBRARY, MINI


@pytest.fixture
def diff(cli):
    return lambda *arguments: json.loads(cli("diff", *arguments, "--format", "json").stdout)


def counts(report):
    return tuple(len(report[kind]) for kind in ("added", "removed", "changed"))


def said(report):
    return [" ".join(list(row.values())[1:]) for row in report["parameters"]]


def typedef_to_struct(tree):
    header = tree / "include/ck/utility/common_header.hpp"
    edit(header, "using bhalf_t = unsigned short;", "struct bhalf_t { unsigned short bits; };")


def rename(tree):
    edit(tree / GEMM_HEADER, "index_t AK1,", "index_t AK1Value,")


def add_to_untyped(tree):
    header = tree / GEMM_HEADER.replace(".hpp", "_b_scale.hpp")
    edit(header, ">\nstruct", ", bool Fast = false>\nstruct")


@pytest.mark.parametrize(
    ("change", "parameters"),
    [
        (reorder, ["ADataType reordered, from place 4 to 3"]),
        (add_defaulted, ["Stages added, default 2"]),
        (add_to_untyped, ["Fast added, default false"]),
        (drop_later_added, ["PermuteA removed", "PermuteB removed"]),
        (rename, ["AK1 renamed to AK1Value"]),
        (spell_out, []),
        (typedef_to_struct, []),
    ],
)
def test_another_spelling_is_no_change(diff, tree, change, parameters):
    change(tree)
    folders = ["gemm_universal", "gemm_universal_batched", "gemm_b_scale"]
    report = diff(MINI, tree, *(f"--folder={name}" for name in folders))
    assert counts(report) == (0, 0, 0)
    assert said(report) == parameters


def test_the_text_and_the_exit_status(cli, tree, snapshot):
    edit(
        tree / GEMM_TABLES,
        "TILE(256, 128), 8, Intra, Version::v3",
        "TILE(256, 128), 8, Intra, Version::v4",
    )
    edit(tree / GEMM_HEADER, "BlockGemmPipelineVersion::v1", "BlockGemmPipelineVersion::v5")
    (tree / LIBRARY / "gemm_universal/gemm_xdl_universal_f8_default.cpp").unlink()
    result = cli("diff", MINI, tree, "--rows", "--fail-on", "removed", status=1)
    assert result.stdout == snapshot
    assert "left without an instance: 1" in result.stderr
    rows = csv.DictReader(
        cli("diff", MINI, tree, "--fail-on=added", "--format=csv").stdout.splitlines()
    )
    assert [row["id"] for row in rows if row["section"] == "removed"] == ["8cd5a5f93bf8"]


def test_a_side_is_a_manifest_a_source_or_a_gpu(cli, diff, source, tmp_path):
    cli("generate", "--arch", "gfx950", "-o", tmp_path / "out")
    assert counts(diff(tmp_path / "out", MINI)) == (0, 0, 0)
    assert counts(diff(MINI, tmp_path / "out/manifest.json")) == (0, 0, 0)
    assert diff("gfx942", "gfx950") == diff(MINI, MINI, "--new-arch", "gfx950")
    assert counts(diff("gfx942", "gfx950", "--id", "3a9e4a49d238")) == (0, 1, 0)
    old, new = source("G<64> a;\nG<128> b;", "old.cpp"), source("G<64> a;\nG<256> b;", "new.cpp")
    (changed,) = diff(old, new)["changed"]
    assert changed["change"].startswith("tile 128x128x64 to 256x128x64")


def test_two_gpus_of_the_pinned_tree_agree_with_their_lists(real, pinned):
    other = ck_gen.load(ck=pinned, arch="gfx950")
    difference = ck_gen.diff(real, other)
    gone = [*difference.removed, *(change.old for change in difference.changed)]
    come = [*difference.added, *(change.new for change in difference.changed)]
    assert sorted(e.id for e in gone) == sorted(e.id for e in real if e not in other)
    assert sorted(e.id for e in come) == sorted(e.id for e in other if e not in real)
    assert {lost.dtype for lost in difference.lost} == {"f32+tf32"}
    assert len(difference.kept) + len(gone) == len(real)


@pytest.mark.toolchain
def test_an_edited_copy_of_the_pinned_tree(pinned, tmp_path):
    folders = ["gemm_universal_batched", "grouped_conv2d_fwd"]
    for part in ("include", "library/include", *(f"{LIBRARY}/{name}" for name in folders)):
        shutil.copytree(pinned / part, tmp_path / part)
    before = ck_gen.load(ck=pinned, folders=folders)
    batched = before.select(family="batched_gemm")
    removed, retiled = (batched.select(f"tile={tile}") for tile in ("224x256x64", "16x64x64"))
    first, second = (rows.entries[0].origins[0].location for rows in (removed, retiled))

    def replace(file, pattern, replacement):
        text, count = re.subn(pattern, replacement, file.read_text())
        assert count
        file.write_text(text)

    lines = (tmp_path / first.file).read_text().splitlines(keepends=True)
    lines[second.line - 1] = re.sub(r"\b16,\s+64,\s+64,", "16, 128, 64,", lines[second.line - 1])
    del lines[first.line - 1]
    (tmp_path / first.file).write_text("".join(lines))
    for table in (tmp_path / LIBRARY / folders[0]).rglob("*.hpp"):
        replace(table, r"Col,\s+DsLayout,", "DsLayout, Col,")
    gemm, conv = (tmp_path / "include" / f.header for f in (BatchedGemm, GroupedConvFwd))
    replace(gemm, r"(typename BLayout,)\s+(typename DsLayout,)", r"\2 \1")
    replace(conv, r"(bool DirectLoad\s+=) false", r"\1 true")
    types = tmp_path / "include/ck/utility/data_type.hpp"
    replace(types, r"using tf32_t .*;", "struct tf32_t { int bits; };")

    difference = ck_gen.diff(before, ck_gen.load(ck=tmp_path, folders=folders))
    assert (difference.added, difference.removed) == ((), removed.entries)
    assert Counter(change.values for change in difference.changed) == {
        (("n_per_block", "64", "128"),): len(retiled),
        (("direct_load", "false", "true"),): len(before.select("direct_load=false")),
    }
    assert [change.change.split(",")[0] for change in difference.parameters] == [
        "reordered",
        "default false to true",
    ]
    assert any(entry.values.get("AComputeDataType") == "ck::tf32_t" for entry in difference.kept)


def test_many_alike_instances_are_paired_with_their_own_successors(gemm):
    def swept(pipeline):
        kernels = (gemm.vary(m_per_block=rows, pipeline=pipeline) for rows in range(1, 301))
        return ck_gen.load(*kernels, ck=MINI)

    changed = ck_gen.diff(swept("v1"), swept("v3")).changed
    assert Counter(change.values for change in changed) == {(("pipeline", "v1", "v3"),): 300}


def test_two_instances(cli, mini):
    old, new = mini["3a9e4a49d238"], mini["d06124945d80"]
    result = json.loads(cli("diff", old.id[:6], new.name, "--format=json").stdout)
    rows = {row.pop("field"): tuple(row.values()) for row in result["differences"]}
    assert rows["tile"] == ("64x64x64", "128x128x64", "")
    assert rows["pipeline"] == ("v2", "v1", "BlkGemmPipelineVer")
    differing = {name for name, value in old.values.items() if value != new.values[name]}
    assert {parameter for *_, parameter in rows.values()} == {"", *differing}
    assert "the same instance" in cli("diff", old.id, old.name, "--fail-on=changed").stdout
    cli("diff", old.id, new.id, "--fail-on=changed", status=1)
    assert "must name one too" in cli("diff", old.id, "gfx950", status=2).stderr
    assert "no instance has the id" in cli("diff", old.id, "0" * 12, status=1).stderr


def test_instances_of_two_templates_are_compared_by_field(mini):
    gemm, conv = (mini.select(family=f).entries[0] for f in ("universal_gemm", "grouped_conv_fwd"))
    rows = {row.field: row for row in ck_gen.diff_instances(gemm, conv)}
    assert rows["c_layout"].parameter == "CLayout, ELayout"
    assert rows["specialization"].old == "absent" and rows["signature"].new.startswith("conv_fwd")
