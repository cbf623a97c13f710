"""Rows whose K is computed in f32 parts. tests/emit/test_launcher.py launches them."""

import csv
import json

import pytest

import ck_gen
from ck_gen import GemmShape
from tools.support.paths import MINI, ROOT

STORED = ROOT / "fixtures/stored/tuned-v3-parts.csv"
RIGHT = 'for p; do echo "right: $p"; done'


@pytest.fixture
def skinny(tmp_path):
    (path := tmp_path / "skinny.csv").write_text("M,N,K,dtype,layout\n16,256,8192,f16,rcr\n")
    return path


def first_row(text):
    return next(csv.DictReader(text.splitlines()))


def test_a_stored_table_has_its_parts_but_lookups_stay_unsplit(cli, mini, monkeypatch):
    monkeypatch.setenv("CK_DIR", str(MINI))
    table = ck_gen.load_tuned(STORED)
    (entry, number), row = table.rows[0].parts, table.rows[0]
    assert (entry.typed.c_dtype, number) == ("f32", 16)
    assert table.lookup(GemmShape(16, 256, 8192), "f16", "rcr") == (row.entry.id, 1)
    assert ck_gen.load_tuned(STORED, mini).ids == table.ids - {entry.id}
    assert entry.id in cli("list", "--tuned", STORED).stdout


@pytest.mark.parametrize(
    ("row", "options", "has_parts"),
    [
        ("16,256,8192,,", (), True),
        ("16,256,8192,1,", (), False),
        ("16,256,8192,,4", (), False),
        ("4096,4096,8192,,", (), False),
        ("16,256,8192,,", ("--no-derived",), False),
    ],
)
def test_only_a_gemm_that_leaves_the_gpu_idle_is_split(cli, tmp_path, row, options, has_parts):
    (tmp_path / "s.csv").write_text(f"M,N,K,split_k,B\n{row}\n")
    chosen = "--shapes", tmp_path / "s.csv", "--dtype=f16", "--layout=rcr", "--format=tuned"
    written = first_row(cli("select", *chosen, *options).stdout)
    assert (written["split_k"], "f32_id" in written) == ("1", has_parts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f32_parts": ""}, "f32_parts"),
        ({"f32_parts": "0"}, "f32_parts must be at least 1"),
        ({"f32_id": "", "f32_instance": ""}, "f32_parts and f32_id go together"),
        ({"f32_id": "3a9e4a49d238", "f32_instance": ""}, "doesn't compute the f32 parts"),
        ({"f32_instance": "{"}, "is damaged"),
    ],
)
def test_damaged_parts_name_their_row(cli, tmp_path, change, message):
    row = first_row(STORED.read_text()) | change
    with (table := tmp_path / "t.csv").open("w") as file:
        csv.writer(file).writerows([row, row.values()])
    error = cli("generate", "--tuned", table, "-o", tmp_path / "out", status=1).stderr
    assert f"{table}:2" in error and message in error


def test_verify_runs_a_row_both_ways(cli, compiler):
    options = "--tuned", STORED, "--compiler", compiler, "--format=json"
    report = json.loads(cli("verify", *options, GPU="gfx942").stdout)
    problems = {each["id"]: each["right"] for each in report["instances"]}
    row, sizes = first_row(STORED.read_text()), "M=16,N=256,K=8192,B=1,split_k=1"
    assert any(each.startswith(sizes) and "parts" not in each for each in problems[row["id"]])
    assert any(each.startswith(f"{sizes},parts=16") for each in problems[row["f32_id"]])


@pytest.mark.parametrize(("microseconds", "kept"), [(3, "3.0"), (9, None)])
def test_tune_keeps_the_parts_only_if_they_are_quicker(
    cli, compiler, skinny, tmp_path, microseconds, kept
):
    timed = f'case "$2" in *parts=*) t={microseconds};; *) t=5;; esac; echo microseconds: $t'
    for rows in range(16, 257, 16):
        (tmp_path / f"driver-{rows}").write_text(f"{timed}; {RIGHT}")
    table = tmp_path / "t.csv"
    cli("tune", "--shapes", skinny, "--top=1", "--compiler", compiler, "-o", table, GPU="gfx942")
    row = first_row(table.read_text())
    assert (row["us"], row["split_k"], row.get("f32_us")) == ("5.0", "1", kept)
    cli("check", table)
