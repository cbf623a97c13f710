"""`tune` with a scripted clock. No time here is a measurement."""

import csv
import re
import shutil

import pytest

import ck_gen
from ck_gen import CkGenError, GemmShape
from ck_gen.ck.gpus import find_gpu
from ck_gen.run import tuning
from ck_gen.run.devices import Ending
from tests.support.files import contents
from tests.support.machine_code import patched
from tools.support.paths import MINI, ROOT
from tools.support.toolchain import HIPCC, emulated, small_instance

SHAPE = GemmShape(64, 1024, 4096)
RIGHT = 'for p; do echo "right: $p"; done'


@pytest.fixture
def candidates(gemm, tmp_path):
    """Writes each instance's program: what it does when it is checked, and when it is timed."""

    def write(scripts):
        for rows, (checked, timed) in scripts.items():
            log = f'echo {rows} "$2" >> {tmp_path}/timed'
            script = f'if [ "$1" = --time ]; then {log}; {timed}; else {checked}; fi'
            (tmp_path / f"driver-{rows}").write_text(script)
        small = gemm.vary(m_xdl_per_wave=1, c_vector=4)
        kernels = [small.vary(m_per_block=rows, m_xdl_per_wave=rows // 64) for rows in scripts]
        return ck_gen.load(*kernels, ck=MINI)

    return write


def rows_of(table):
    return list(csv.DictReader(table.read_text().splitlines()))


def test_the_least_median_of_a_right_candidate_wins(candidates, compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("GPU", "gfx942:xnack- 80")
    by_split = 'case "$2" in *split_k=1) t=30;; *) t=20;; esac; echo microseconds: 900 $t $t'
    catalog = candidates(
        {
            64: (RIGHT, "echo microseconds: 1 25 25"),
            128: (RIGHT, by_split),
            192: ('echo "wrong: $1: differs"; exit 1', "echo microseconds: 1"),
            256: (RIGHT, "echo microseconds: 1; kill -SEGV $$"),
        }
    )
    ck_gen.tune(catalog, [SHAPE], table := tmp_path / "t.csv", compiler=compiler, max_split_k=16)
    row = rows_of(table)[0]
    assert (catalog[row["id"]].typed.m_per_block, row["us"], row["cu_num"]) == (128, "20.0", "80")
    choice = ck_gen.load_tuned(table, catalog).lookup(SHAPE, "f16", "rcr", compute_units=80)
    assert choice.id == row["id"] and choice.split_k > 1
    assert not re.search("(?m)^192 ", (tmp_path / "timed").read_text())


def test_it_resumes_where_it_was_interrupted(candidates, compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("GPU", "gfx942")
    catalog = candidates(dict.fromkeys((64, 128), (RIGHT, "echo microseconds: 5")))
    run_on, timed = tuning.run_on, tmp_path / "timed"

    def interrupted(*arguments):
        if timed.exists():
            raise KeyboardInterrupt
        return run_on(*arguments)

    def tune():
        ck_gen.tune(catalog, [SHAPE], tmp_path / "t.csv", compiler=compiler)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tuning, "run_on", interrupted)
        tune()
    assert not (tmp_path / "t.csv").exists()
    for runs in (2, 4):  # a run that follows a finished one measures anew
        tune()
        assert len(timed.read_text().splitlines()) == runs


def test_a_driver_is_built_without_a_gpu_and_runs_elsewhere(cli, compiler, calls, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,dtype\n64,1024,4096,f16\n")
    options = "--shapes", tmp_path / "s.csv", "--top=1", "--compiler", compiler
    table = tmp_path / "t.csv"
    assert "this machine has no gfx942" in cli("tune", *options, "-o", table, status=1).stderr
    assert calls() == [] and not table.exists()

    for rows in (64, 128, 256):
        (tmp_path / f"driver-{rows}").write_text(f"echo microseconds: 7; {RIGHT}")
    cli("tune", *options, "--build-driver", tmp_path / "built")
    moved = shutil.move(tmp_path / "built", tmp_path / "moved")
    compiler.unlink()
    cli("tune", "--driver", moved, "-o", table, ck="nowhere", GPU="gfx942 304")
    assert [row["us"] for row in rows_of(table)] == ["7.0", ""]
    cli("check", table)


def test_a_stored_version_1_plan_still_runs(cli, tmp_path):
    (tmp_path / "programs").mkdir()
    shutil.copy(ROOT / "fixtures/stored/tuning-plan-v1.json", tmp_path / "plan.json")
    timed = (
        f'case "$2" in *split_k=8) echo microseconds: 3;; *) echo microseconds: 5;; esac; {RIGHT}'
    )
    scripts = dict.fromkeys(("programs/3a9e4a49d238", "programs/3af1671f925a"), timed)
    for name, script in (scripts | {"list_gpus": "echo gfx942 304"}).items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)
    cli("tune", "--driver", tmp_path, "-o", table := tmp_path / "t.csv")
    assert [(row["split_k"], row["us"]) for row in rows_of(table)] == [("8", "3.0"), ("", "")]
    cli("check", table)


def test_no_split_is_tried_unless_it_is_asked_for(candidates, compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("GPU", "gfx942")
    catalog = candidates({64: (RIGHT, "echo microseconds: 5")})
    ck_gen.tune(catalog, [SHAPE], tmp_path / "t.csv", compiler=compiler)
    unsplit = GemmShape(64, 1024, 4096, split_k=1)
    ck_gen.tune(catalog, [unsplit], tmp_path / "t.csv", compiler=compiler, max_split_k=16)
    assert re.findall(r"split_k=(\d+)", (tmp_path / "timed").read_text()) == ["1", "1"]


def test_a_table_keeps_the_rows_that_were_not_measured_anew(
    candidates, compiler, tmp_path, monkeypatch
):
    table, other = tmp_path / "t.csv", GemmShape(128, 1024, 4096)
    table.write_text("Arch;M;N;K;id;Note\ngfx90a;1;2;3;0123456789ab;mine\n")
    for card, shape, time in [(304, SHAPE, 1), (304, other, 2), (80, SHAPE, 3), (304, SHAPE, 4)]:
        monkeypatch.setenv("GPU", f"gfx942 {card}")
        catalog = candidates({64: (RIGHT, f"echo microseconds: {time}")})
        ck_gen.tune(catalog, [shape], table, compiler=compiler)
    assert [(row["M"], row["cu_num"], row["us"], row["note"]) for row in rows_of(table)] == [
        ("1", "", "", "mine"),
        ("128", "304", "2.0", ""),
        ("64", "80", "3.0", ""),
        ("64", "304", "4.0", ""),
        ("*", "", "", ""),
    ]
    assert len(ck_gen.load_tuned(table, catalog).rows) == 4


def test_a_file_that_is_no_tuned_table_is_not_overwritten(mini, compiler, calls, tmp_path):
    (shapes := tmp_path / "shapes.csv").write_text("M,N,K\n1,2,3\n")
    with pytest.raises(CkGenError, match="can't read it: found no header row"):
        ck_gen.tune(mini, [SHAPE], shapes, compiler=compiler)
    assert (shapes.read_text(), calls()) == ("M,N,K\n1,2,3\n", [])


def test_a_driver_and_a_library_share_a_folder(candidates, compiler, tmp_path):
    catalog, folder = candidates({64: (RIGHT, "")}), tmp_path / "out"
    ck_gen.generate(catalog, folder)
    library = contents(folder)
    ck_gen.tune(catalog, [SHAPE], driver=folder, compiler=compiler)
    both = contents(folder)
    assert {*library, "plan.json"} < both.keys()
    assert (ck_gen.generate(catalog, folder).removed, contents(folder)) == ([], both)


def test_a_shape_without_a_right_candidate_is_an_error(candidates, compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("GPU", "gfx942")
    catalog = candidates({64: ("exit 1", "")})
    with pytest.raises(CkGenError, match="no candidate gave the right result for 1 shape"):
        ck_gen.tune(catalog, [SHAPE], tmp_path / "t.csv", compiler=compiler)


@pytest.mark.toolchain
def test_real_kernels_on_the_emulator(real, pinned, tmp_path, monkeypatch):
    slow = small_instance(real, "universal_gemm").typed
    quick = slow.vary(a_vector=slow.a_vector // 2)
    wrong = slow.vary(a_lds_extra=not slow.a_lds_extra)  # its result is spoiled below
    catalog = ck_gen.load(slow, quick, wrong, ck=pinned)
    clock = {e.id: {slow: 30, quick: 20, wrong: 10}[e.typed] for e in catalog}
    shape = GemmShape(16, 16, 128)
    ck_gen.tune(catalog, [shape], driver=tmp_path / "driver", compiler=HIPCC)

    programs = {file.name: file for file in (tmp_path / "driver/programs").iterdir()}
    (spoiled,) = (programs[id_] for id_ in programs if clock[id_] == 10)
    shutil.copy(patched(spoiled, "ds_write_b16", lambda dword: dword + 2, tmp_path), spoiled)
    ids = {file.read_bytes(): id_ for id_, file in programs.items()}

    def on_the_emulator(_, command, folder, seconds):
        ended = emulated(command, folder).process
        time = clock[ids[(folder / "driver").read_bytes()]]
        return Ending(ended._replace(output=ended.output.replace(" 0.000000", f" {time}")))

    monkeypatch.setattr(tuning, "require_gpu", lambda *_: 304)
    monkeypatch.setattr(tuning, "run_on", on_the_emulator)
    ck_gen.tune(output=tmp_path / "t.csv", driver=tmp_path / "driver")
    row = rows_of(tmp_path / "t.csv")[0]
    assert (catalog[row["id"]].typed, row["us"]) == (quick, "20.0")


def test_a_built_driver_takes_no_selection(cli, tmp_path):
    result = cli("tune", "--driver", tmp_path, "-o", tmp_path / "t.csv", "--dtype=bf16", status=2)
    assert "--dtype has no effect" in result.stderr


def lister_that(script, folder):
    (lister := folder / "list").write_text(f"#!/bin/sh\n{script}")
    lister.chmod(0o755)
    return lister


def test_a_generic_target_runs_on_any_gpu_of_its_kind(tmp_path):
    lister = lister_that("echo gfx1030 40; echo gfx1101 30", tmp_path)
    assert tuning.require_gpu(lister, "gfx11-generic") == 60
    with pytest.raises(CkGenError, match="has no gfx1100, only gfx1030, gfx1101"):
        tuning.require_gpu(lister, "gfx1100")


@pytest.mark.parametrize("listed", ["gfx1100 48", "gfx1201 32", "gfx942:sramecc+:xnack- 304"])
def test_tune_counts_compute_units_as_select_does(listed, tmp_path):
    arch = listed.split()[0]
    lister = lister_that(f"echo {listed}", tmp_path)
    assert tuning.require_gpu(lister, arch) == find_gpu(arch).compute_units


def test_what_keeps_hip_from_the_gpu_is_told(tmp_path):
    cause = "error while loading shared libraries: libamdhip64.so.7: cannot open shared object file"
    with pytest.raises(CkGenError, match=f"found no gfx942 .{cause}"):
        tuning.require_gpu(lister_that(f'echo "$0: {cause}" >&2; exit 127', tmp_path), "gfx942")
