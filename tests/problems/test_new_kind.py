"""A maintainer adds a kind of problem and a family for it in new files, and edits nothing else."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from tools.support.paths import ROOT
from tools.support.toolchain import HIPCC, run

TOY = ROOT / "fixtures/toy"
SHAPES = "op,rows,depth,M,N,K,dtype,layout\nmatvec,100,256,,,,f16,rcr\n,,,16,4096,4096,f16,rcr\n"


@pytest.fixture
def toy(pinned, tmp_path):
    """The command line of a copy of ck-gen with the toy's files, which has written `tuned.csv`."""
    for folder in ("ck_gen", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
        for file in filter(Path.is_file, (TOY / folder).rglob("*")):
            assert not (ROOT / file.relative_to(TOY)).exists()
        shutil.copytree(TOY / folder, tmp_path / folder, dirs_exist_ok=True)

    def command(*arguments):
        return run(sys.executable, "-m", "ck_gen", *arguments, cwd=tmp_path)

    (tmp_path / "shapes.csv").write_text(SHAPES)
    (tmp_path / "tuned.csv").write_text(command("select", "--shapes=shapes.csv", "--format=tuned"))
    return command


def test_select_tables_and_dispatch_take_it_up(toy, tmp_path):
    rows = list(csv.DictReader((tmp_path / "tuned.csv").read_text().splitlines()))
    assert [(row["op"], row["rows"], row["folder"]) for row in rows[:2]] == [
        ("matvec", "100", "gemm"),
        ("gemm", "", "gemm_universal"),
    ]
    toy("check", "tuned.csv")
    toy("generate", "--tuned=tuned.csv", "-o", "out")
    (tmp_path / "main.cpp").write_text("""
        #include <iostream>
        #include "out/include/ck_gen/dispatch.hpp"
        int main() {
            std::cout << ck_gen::dispatch_matvec("f16", "rcr", 90, 256).at(0).id << ' '
                      << ck_gen::dispatch("f16", "rcr", 16, 4096, 4096)->id << ' '
                      << ck_gen::dispatch_matvec("f16", "rcr", 90, 255).size();
        }
    """)
    run("c++", "-std=c++17", "main.cpp", cwd=tmp_path)
    assert run(tmp_path / "a.out").split() == [rows[0]["id"], rows[1]["id"], "0"]


@pytest.mark.toolchain
def test_verify_runs_it_on_the_emulator(toy, tmp_path):
    row = next(csv.DictReader((tmp_path / "tuned.csv").read_text().splitlines()))
    options = "--tuned=tuned.csv", "--id", row["id"], "--compiler", HIPCC, "--format=json"
    (verdict,) = json.loads(toy("verify", *options))["instances"]
    assert (verdict["status"], len(verdict["right"])) == ("right", 3)
