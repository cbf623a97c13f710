import csv
import json
import shlex
import shutil
import subprocess
import sys

import pytest

import ck_gen
from ck_gen.cli import main
from tests.support.files import contents, edit
from tools.support.paths import GEMM_HEADER, GEMM_TABLES, LIBRARY, MINI


def test_the_real_table_fits_a_terminal(cli, pinned):
    lines = cli("list", ck=pinned, COLUMNS="80").stdout.splitlines()
    assert len(lines) > 5527
    assert max(map(len, lines)) <= 80


def test_formats_agree(cli, mini):
    ids = [entry.id for entry in mini]
    assert [i["id"] for i in json.loads(cli("list", "--format=json").stdout)["instances"]] == ids
    assert [r["id"] for r in csv.DictReader(cli("list", "--format=csv").stdout.splitlines())] == ids
    assert len(cli("list", "--format=cpp", "--id", ",".join(ids[:3])).stdout.splitlines()) == 3


def test_show(cli, mini):
    (entry,) = mini.select("dtype=f16", "pipeline=v1", "padding=Default")
    lines = cli("show", entry.id).stdout.splitlines()
    defaulted = [line.split()[1] for line in lines if line.endswith("(default)")]
    assert defaulted == [
        "scheduler",
        "pipeline",
        "a_compute_dtype",
        "b_compute_dtype",
        "permute_a",
        "permute_b",
    ]
    assert f"written at    {GEMM_TABLES}:8" in lines


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["list", "--arch", "gfx9000"], 2, "this CK doesn't know gfx9000"),
        (["list", "--arch", "mi300"], 2, "unknown GPU 'mi300'"),
        (["check", "--arch", "gfx90a;gfx942"], 2, "check takes one GPU at a time"),
        (
            ["list", "--family", "classic_gemm"],
            0,
            "no instance is a classic_gemm; another --folder",
        ),
        (["list", "--ck", "a", "--ck", "b"], 2, "--ck can be given only once"),
        (["list", "--folder", "gemm_univrsal"], 2, "did you mean 'gemm_universal'"),
        (["list", "--ck", "/"], 1, "/: error: not a CK tree"),
        (["list", "absent.cpp"], 1, "absent.cpp: error: cannot read"),
        (["list", "--top", "2"], 2, "--top needs --shapes"),
        (["show", "000000"], 1, "no instance has the id"),
        (["generate", "-o", "unused", "--where", "ak1=3"], 1, "no instance was found or selected"),
    ],
)
def test_errors(cli, arguments, status, message):
    result = cli(*arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""


def test_generate_starts_again_if_an_input_is_saved_meanwhile(cli, tmp_path, monkeypatch):
    (shapes := tmp_path / "shapes.csv").write_text("M,N,K,dtype\n256,256,1024,f16\n")
    load = ck_gen.load

    def load_while_the_user_saves(*sources, **options):
        monkeypatch.setattr(ck_gen, "load", load)
        catalog = load(*sources, **options)
        shapes.write_text("M,N,K,dtype\n256,256,1024,f8/f8/f16\n")
        return catalog

    monkeypatch.setattr(ck_gen, "load", load_while_the_user_saves)
    arguments = "generate", "--shapes", shapes, "-o", tmp_path / "out"
    assert "has changed during the run" in cli(*arguments).stderr
    assert "up to date" in cli(*arguments).stderr
    assert {entry.typed.a_dtype for entry in ck_gen.load(tmp_path / "out/manifest.json")} == {
        "f8_fnuz"
    }


def test_generate_leaves_a_compiled_library_whole(cli, tmp_path):
    cli("generate", "--dtype=f16", "-o", tmp_path)
    (archive := tmp_path / "libck_gen_instances.a").touch()
    with (tmp_path / ".ck-gen-files").open("a") as ledger:
        print(archive.name, file=ledger)
    cli("generate", "--dtype=f16", "-o", tmp_path)
    before = contents(tmp_path)
    refused = cli("generate", "--dtype=bf16", "-o", tmp_path, status=1)
    assert "these sources would no longer match this library" in refused.stderr
    assert archive.name in before and contents(tmp_path) == before


def test_generate_notices_each_kind_of_change(cli, tree, tmp_path):
    def generate():
        return cli("generate", "--folder=gemm_universal", "-o", tmp_path / "out", ck=tree).stderr

    assert "7 instances" in generate()
    assert "up to date" in generate()
    (tmp_path / "out/src/registry.cpp").unlink()
    assert "wrote 1 of" in generate()
    edit(tree / GEMM_HEADER, "PermuteB = false", "PermuteB = true")
    assert "up to date" not in generate()
    assert '"PermuteB": true' in (tmp_path / "out/manifest.json").read_text()
    folder = tree / LIBRARY / "gemm_universal"
    shutil.copy(folder / "gemm_xdl_universal_f8_default.cpp", folder / "new.cpp")
    assert "1 repeated" in generate()


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "ck_gen", "list", "--ck", MINI]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read().endswith(b"found 12 = 10 kept + 1 repeated + 1 rejected\n")
        assert process.wait() == 141


def test_a_broken_file_of_a_folder_is_named_and_the_others_are_read(cli, source, tmp_path):
    source("G<64> op;", "a.cpp")
    broken = source("G<Misspelled> op;", "b.cpp")
    source("G<128> op;", "c.hip")
    result = cli("list", tmp_path, "--format", "cpp", status=1)
    assert len(result.stdout.splitlines()) == 2
    assert f"{broken}:7: error: use of undeclared identifier 'Misspelled'" in result.stderr
    cli("generate", tmp_path, "-o", tmp_path / "out", status=1)
    assert not (tmp_path / "out").exists()


def test_a_compilation_database_gives_each_file_its_options(cli, source, tmp_path):
    source("G<ROWS> op;")
    commands = [
        {"directory": str(tmp_path), "file": "own.cpp", "command": "hipcc -DROWS=64 -c own.cpp"},
        {"directory": ".", "file": "own.cpp", "arguments": ["c++", "-D", "ROWS=256", "own.cpp"]},
    ]
    (database := tmp_path / "compile_commands.json").write_text(json.dumps(commands))
    listed = json.loads(cli("list", database, "--format", "json").stdout)["instances"]
    assert sorted(row["values"]["MPerBlock"] for row in listed) == [64, 256]


def test_untyped_operations_have_the_common_fields(cli):
    where = ("--where", "dtype=f32", "--where", "m_per_block>=64")
    result = cli("list", "--folder", "conv_wrapped", *where, "--format", "summary")
    assert result.stdout.startswith("conv_wrapped: ")


def test_the_summary_shows_the_gaps(cli):
    lines = cli("list", "--family", "universal_gemm", "--format", "summary").stdout.splitlines()
    assert [line.split() for line in lines[1:3]] == [
        ["dtype", "ccr", "crr", "rcr", "rrr"],
        ["f16", "-", "-", "6", "-"],
    ]


def test_missing_standard_headers(tmp_path):
    env = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "ck_gen", "list", "--ck", MINI]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "ck-gen: error: found no C++ standard headers" in done.stderr


def test_an_empty_arch_means_the_default(cli):
    assert cli("list", "--arch=").stdout == cli("list").stdout


@pytest.mark.parametrize(("card", "gpu"), [("MI300X", "gfx942"), ("mi250x", "gfx90a")])
def test_a_card_stands_for_its_gpu(cli, card, gpu):
    assert cli("list", "--arch", card).stdout == cli("list", "--arch", gpu).stdout


def test_a_ck_tile_kernel_is_an_error_that_says_so(cli, tree, tmp_path):
    (tree / "include/ck_tile").mkdir()
    (tree / "include/ck_tile/core.hpp").write_text("namespace ck_tile { struct GemmKernel; }")
    (tmp_path / "a.cpp").write_text('#include "ck_tile/core.hpp"\nusing K = ck_tile::GemmKernel;')
    assert "doesn't read CK-Tile" in cli("list", tmp_path / "a.cpp", ck=tree, status=1).stderr


@pytest.mark.parametrize("name", main.commands)
def test_each_commands_help_has_an_example_that_it_accepts(cli, name):
    example = cli(name, "--help").stdout.partition("Example:\n")[2]
    program, command, *arguments = shlex.split(example)
    assert (program, command) == ("ck-gen", name)
    main.commands[name].make_context(name, arguments)
