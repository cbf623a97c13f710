"""A tuned table is enough by itself: it says where its instances are."""

import os
import shutil
from pathlib import Path

import pytest

import ck_gen
from ck_gen import GemmShape
from tools.support.paths import LIBRARY, ROOT

SHAPES = "M,N,K\n256,1024,4096\n"


@pytest.fixture
def tabled(cli, tmp_path, monkeypatch):
    """Writes the table `out/tuned.csv` for a selection, and returns its first id."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shapes.csv").write_text(SHAPES)
    (tmp_path / "out").mkdir()

    def write(*selection, **options):
        text = cli("select", *selection, "--shapes=shapes.csv", "--format=tuned", **options).stdout
        (tmp_path / "out/tuned.csv").write_text(text)
        return text.splitlines()[1].split(",")[7]

    return write


@pytest.mark.parametrize("has_origins", [True, False])
def test_a_folder_that_is_not_read_by_default(cli, tabled, tree, tmp_path, has_origins):
    (tree / LIBRARY / "gemm_universal").rename(tree / LIBRARY / "gemm_elsewhere")
    id_ = tabled("--folder=gemm_elsewhere", "--dtype=f16", ck=tree)
    if not has_origins:  # as earlier releases wrote it
        (tmp_path / "out/tuned.csv").write_text(f"arch,M,N,K,id\ngfx942,256,1024,4096,{id_}\n")
    cli("check", "out/tuned.csv", ck=tree)
    assert id_ in cli("list", "--tuned=out/tuned.csv", ck=tree).stdout


def test_a_source_of_the_users_with_its_options(cli, tabled, source, tmp_path, compiler):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/rows.h").write_text("#define ROWS (64 * FACTOR)")
    source('#include "rows.h"\nG<ROWS> op;')
    id_ = tabled("own.cpp", "-I", "my headers", "-DFACTOR=2")
    table = "--tuned=out/tuned.csv"
    cli("generate", table, "-o", "library")
    assert id_ in cli("verify", table, "--compiler", compiler, GPU="gfx942").stdout

    (tmp_path / "own.cpp").unlink()
    stderr = cli("list", table, status=1).stderr
    assert "tuned.csv:2: error: its instance is from own.cpp, which is missing" in stderr


def test_a_table_moves_with_its_source(cli, tabled, tmp_path, monkeypatch):
    shutil.copy(ROOT / "fixtures/stored/spec-v1.toml", "spec.toml")
    id_ = tabled("spec.toml")
    shutil.move("spec.toml", "out")
    monkeypatch.chdir("/")
    assert id_ in cli("list", tmp_path / "out/tuned.csv").stdout


def test_python_needs_only_the_table_too(cli, pinned, tabled):
    id_ = tabled("--dtype=f8/f8/bf16+scale1x128x128", "--layout=rcr", ck=pinned)
    shape = GemmShape(256, 1024, 4096, dtype="f8/f8/bf16+scale1x128x128", layout="rcr")
    assert ck_gen.load_tuned("out/tuned.csv").lookup(shape).id == id_


def test_a_table_may_be_a_pipe(cli, tmp_path):
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write((ROOT / "fixtures/stored/tuned-v1.csv").read_bytes())
    cli("generate", f"--tuned=/dev/fd/{reading}", "-o", tmp_path)
    os.close(reading)
    assert "3a9e4a49d238" in (tmp_path / "include/ck_gen/dispatch.hpp").read_text()


def test_rows_of_one_source_with_other_macros_and_of_an_earlier_release(cli, tabled, source):
    source("G<ROWS> op;")
    table, rows, ids = Path("out/tuned.csv"), [], ["3a9e4a49d238"]
    for size, m in ((64, "256"), (128, "512")):
        ids.append(tabled("own.cpp", f"-DROWS={size}"))
        header, row, _ = table.read_text().splitlines()
        rows.append(row.replace(",256,", f",{m},"))
    table.write_text("\n".join([header, *rows, f"1,gfx942,64,1024,4096,1,1,{ids[0]}"]))
    listed = cli("list", table).stdout
    assert [id_ in listed for id_ in ids] == [True] * 3


def test_a_source_is_found_from_the_tables_folder_or_may_be_named(cli, tabled, source, monkeypatch):
    file = source("G<ROWS> op;")
    id_ = tabled("own.cpp", "-DROWS=128")
    monkeypatch.chdir("out")
    assert id_ in cli("list", "tuned.csv").stdout
    Path("new").mkdir()
    for name in (file, file.with_name("names.hpp")):
        shutil.move(name, "new")
    assert id_ in cli("list", "new/own.cpp", "tuned.csv").stdout


def test_an_instance_of_cks_does_not_need_the_library_that_it_was_chosen_from(cli, tabled):
    cli("generate", "-o", "library")
    id_ = tabled("library", "--dtype=f16")
    shutil.rmtree("library")
    assert id_ in cli("list", "out/tuned.csv").stdout
