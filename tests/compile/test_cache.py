"""Each kernel is compiled once: for every command and name, and for a whole team."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

import fsspec
import fsspec.implementations.dirfs
import pytest

import ck_gen
from ck_gen.compile.job import HOST_ONLY
from ck_gen.compile.share import described
from ck_gen.compile.units import Unit
from ck_gen.io.cache import cache_dir
from tests.support.files import contents
from tools.support.paths import MINI


@pytest.fixture
def machine(tmp_path, monkeypatch, private_cache):
    """Starts on a machine that has compiled nothing. What it has parsed is no matter here."""
    parsed = cache_dir() / "parsed"
    parsed.mkdir(parents=True, exist_ok=True)

    def start(name, share=tmp_path / "share"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / name))
        monkeypatch.setenv("CK_GEN_SHARED_CACHE", str(share))
        monkeypatch.setenv("HIP_PATH", str(tmp_path / name))
        cache_dir().mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (cache_dir() / "parsed").symlink_to(parsed)

    return start


@pytest.fixture
def compiled(mini, compiler):
    two = mini.select(ids=[entry.id for entry in mini.select(family="universal_gemm")][:2])
    return lambda: ck_gen.compile_instances(two, compiler=compiler, jobs=2).compiled


def files_in(folder, pattern="*"):
    return sorted(file for file in folder.rglob(pattern) if file.is_file())


def test_all_commands_and_a_second_checkout_compile_each_kernel_once(
    cli, compiler, calls, machine, tmp_path, monkeypatch
):
    def run_all(checkout):
        shutil.copytree(MINI, checkout / "ck")
        monkeypatch.chdir(checkout)
        Path("s.csv").write_text("M,N,K,dtype,layout\n8192,8192,512,f16,rcr\n")
        common = "--shapes=s.csv", "--compiler", compiler, "--ck=ck"
        verified = cli("verify", *common, GPU="gfx942").stdout.count("\n") - 1
        cli("compile", *common, "--name=first", "-o", "first")
        cli("compile", *common, "--name=second", "-o", "second")
        cli("package", *common, "--name=third", "-o", "dist", GPU="gfx942")
        cli("tune", *common, "--build-driver=driver")
        return verified

    machine("first machine")
    instances = run_all(tmp_path / "here")
    assert sum(size for *_, size in calls()) == instances > 1
    objects = files_in(tmp_path / "share", "*.o")
    machine("second machine")
    run_all(tmp_path / "far/away")
    assert sum(size for *_, size in calls()) == instances
    assert files_in(tmp_path / "share", "*.o") == objects  # nor is any host code compiled again
    archives = (tmp_path / each / "first/libfirst_instances.a" for each in ("here", "far/away"))
    assert len({archive.read_bytes() for archive in archives}) == 1


def test_own_headers_count_by_their_content_and_not_their_folder(gemm, compiler, tmp_path):
    def compiled(folder, inner):
        (tmp_path / folder / "more").mkdir(parents=True)
        (tmp_path / folder / "gain.hpp").write_text('#include "inner.hpp"\nstruct Gain {};')
        (tmp_path / folder / "more/inner.hpp").write_text(inner)
        own = gemm.vary(c_op="::Gain", includes=str(tmp_path / folder / "gain.hpp"))
        catalog = ck_gen.load(own, ck=MINI, include_dirs=tmp_path / folder / "more")
        return ck_gen.compile_instances(catalog, compiler=compiler).compiled

    assert [compiled("a", ""), compiled("b c/d", ""), compiled("e", "// edited")] == [1, 0, 1]


def swap(first, second):
    texts = first.read_bytes(), second.read_bytes()
    first.write_bytes(texts[1])
    second.write_bytes(texts[0])


@pytest.mark.parametrize("folder", ["results", "objects"])
@pytest.mark.parametrize(
    "damage",
    [
        swap,
        lambda *files: [file.write_bytes(file.read_bytes()[:-1]) for file in files],
        lambda *files: [file.write_bytes(b"") for file in files],
        lambda *files: [file.unlink() for file in files],
    ],
)
def test_a_damaged_share_costs_only_time_and_is_mended(machine, compiled, tmp_path, folder, damage):
    machine("first")
    assert compiled() == 2
    damage(*files_in(tmp_path / "share/ck-gen-v1" / folder))
    machine("second")
    assert compiled() == 2
    machine("third")
    assert compiled() == 0


def test_a_read_only_share_is_read_and_left_alone(machine, compiled, mini, compiler, monkeypatch):
    machine("first")
    compiled()
    before = contents(Path(os.environ["CK_GEN_SHARED_CACHE"]))

    def refuse(*arguments, **options):  # permissions wouldn't stop root
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(type(fsspec.filesystem("file")), "pipe_file", refuse)
    machine("second")
    assert ck_gen.compile_instances(mini, compiler=compiler).compiled == len(mini) - 2
    assert contents(Path(os.environ["CK_GEN_SHARED_CACHE"])) == before


@pytest.mark.parametrize(
    "address",
    ["/dev/null/share", "nosuch://share", "s3:/a/b", "s3//a", "a/b", "memory://", "memory:///a"],
)
def test_a_share_that_cant_be_used_is_named_once(
    machine, compiled, caplog, tmp_path, monkeypatch, address
):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    machine("only", address)
    with caplog.at_level("INFO"):
        assert compiled() == 2
    assert caplog.text.count("CK_GEN_SHARED_CACHE") == 1
    assert re.search("WARNING.*CK_GEN_SHARED_CACHE", caplog.text)
    assert not any(Path().iterdir())


def test_a_mistyped_bucket_is_not_created(machine, compiled, caplog, tmp_path):
    """The folders in `buckets` stand for them."""
    (tmp_path / "buckets/ours").mkdir(parents=True)

    class Buckets(fsspec.implementations.dirfs.DirFileSystem):
        protocol = "buckets"

        def __init__(self):
            super().__init__(str(tmp_path / "buckets"), fsspec.filesystem("file"))

    fsspec.register_implementation("buckets", Buckets)
    machine("only", "buckets://uors/ck")
    assert compiled() == 2 and "can't be written" in caplog.text
    machine("only", "buckets://ours/ck")
    assert compiled() == 0
    assert [path.parent.name for path in tmp_path.glob("buckets/*/ck")] == ["ours"]


def test_damage_is_named_and_a_machine_that_has_the_file_puts_it_back(
    machine, compiled, caplog, tmp_path
):
    caplog.set_level("INFO")
    machine("first")
    compiled()
    assert "shared cache: 2 added" in caplog.text
    file, _ = files_in(tmp_path / "share", "*.o")
    file.write_text("damaged")
    machine("second")
    compiled()
    assert f"1 damaged file, such as objects/{file.parent.name}/{file.name}" in caplog.text
    file.unlink()
    machine("first")
    assert compiled() == 0
    machine("third")
    assert compiled() == 0 and "shared cache: 2 fetched" in caplog.text


def test_a_share_that_cant_be_listed_is_not_called_empty(cli, machine, tmp_path):
    (tmp_path / "share").write_text("a file")
    machine("only")
    assert "Not a directory" in cli("cache", "--shared", status=1).stderr


@pytest.mark.parametrize("address", ["sftp://me:se/cret@host/a", "https://host/a?token=secret"])
def test_a_message_leaves_out_the_secrets_of_an_address(address):
    assert re.fullmatch(r"no \w+://host/a here", described(OSError(f"no {address} here")))


def test_an_unreadable_file_leaves_the_rest_of_the_share_in_use(
    machine, compiled, tmp_path, monkeypatch
):
    machine("first")
    compiled()
    files = type(fsspec.filesystem("file"))
    private, read = str(files_in(tmp_path / "share/ck-gen-v1/results")[0]), files.cat_file

    def read_others(self, path):
        if path == private:
            raise PermissionError(13, "Permission denied")
        return read(self, path)

    monkeypatch.setattr(files, "cat_file", read_others)
    machine("second")
    assert compiled() == 1


def test_a_wrapper_that_adds_an_option_is_another_compiler(gemm, compiler, tmp_path):
    def compiled(name, *added):
        (wrapper := tmp_path / name).write_text(
            f'#!/bin/sh\nexec {compiler} {" ".join(added)} "$@"'
        )
        wrapper.chmod(0o755)
        return ck_gen.compile_instances(ck_gen.load(gemm, ck=MINI), compiler=wrapper).compiled

    assert [compiled("a"), compiled("b"), compiled("c", "-ffast-math")] == [1, 0, 1]
    assert [compiled("d", "-D", "X=8/2"), compiled("e", "-D", "X=8/4")] == [1, 1]
    assert [compiled("f", "-D", "X=/a"), compiled("g", "-D", "X=/b")] == [1, 1]
    assert compiled("h", "-fdebug-compilation-dir=/elsewhere") == 0


def test_any_storage_of_fsspec_serves_and_gets_what_was_compiled_before(
    machine, compiled, tmp_path
):
    address = f"memory://{tmp_path.name}"
    machine("first", "")
    assert compiled() == 2
    machine("first", address)
    assert compiled() == 0
    machine("second", address)
    assert compiled() == 0


def test_a_failure_stays_on_its_machine(machine, gemm, compiler, tmp_path):
    machine("first")
    report = ck_gen.compile_instances(
        ck_gen.load(gemm.vary(m_per_block=1), ck=MINI), compiler=compiler
    )
    assert not report.ok and not (tmp_path / "share").exists()


def test_pruning_keeps_what_was_used_last_and_what_is_not_ours(cli, mini, compiler, machine):
    def compiled(entry):
        return ck_gen.compile_instances(mini.select(ids=[entry.id]), compiler=compiler).compiled

    machine("only", "")
    first, second = mini.entries[:2]
    assert [compiled(first), compiled(second)] == [1, 1]
    (cache_dir() / "parsed").unlink()  # other tests use it
    (cache_dir() / "pinned").write_text("a tree")
    for file in files_in(cache_dir()):
        os.utime(file, (0, 0))
    assert compiled(first) == 0
    used = sum(f.stat().st_size for f in files_in(cache_dir() / "compiled") if f.stat().st_mtime)

    assert ck_gen.prune_cache(used) > 0
    assert ck_gen.cache_sizes()["compiled"] == used
    assert [compiled(first), compiled(second)] == [0, 1]
    table = dict(line.split(maxsplit=1) for line in cli("cache", "--prune=0").stdout.splitlines())
    assert (table["compiled"], table["pinned"]) == ("0 bytes", "6 bytes")


def test_a_parsed_tree_that_doesnt_fit_takes_no_older_kernel_with_it(cli, machine, compiled):
    machine("only", "")
    compiled()
    (cache_dir() / "parsed").unlink()  # other tests use it
    (cache_dir() / "parsed/tree").mkdir(parents=True)
    (cache_dir() / "parsed/tree/headers").write_bytes(bytes(2**20 + 1))
    cli("cache", "--prune=1MiB")
    assert "parsed" not in ck_gen.cache_sizes() and compiled() == 0


def test_pruning_a_share_removes_only_results(cli, machine, compiled, tmp_path):
    machine("first")
    compiled()
    others = [tmp_path / "share/notes", tmp_path / "share/ck-gen-v1/objects/notes"]
    for file in others:
        file.write_text("kept")
    assert "removed 0 bytes" in cli("cache", "--shared", "--prune", "1.5 GB").stderr
    assert ck_gen.cache_sizes(shared=True)["compiled"] > 0
    cli("cache", "--shared", "--prune=0")
    assert files_in(tmp_path / "share") == sorted(others)
    assert compiled() == 0


def test_a_dry_run_answers_in_json_too(cli, mini, compiler):
    estimate = json.loads(
        cli("compile", "--dry-run", "--format=json", "--compiler", compiler).stdout
    )
    assert estimate["instances"] == len(mini) and estimate["cpu_seconds"] >= estimate["seconds"] > 0


@pytest.mark.parametrize("size", ["5", "-1GB", "5iB", "", "lots"])
def test_a_size_needs_its_unit(cli, size):
    assert "such as 500MB" in cli("cache", f"--prune={size}", status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "compile -o out",
        "verify",
        "package --name=own -o out",
        "tune --build-driver=out",
        "inductor --prebuilt -o out",
    ],
)
def test_a_dry_run_counts_what_the_real_one_compiles(
    cli, compiler, calls, tmp_path, monkeypatch, command
):
    def run(*more):
        options = "--shapes=s.csv", "--compiler", compiler, *more
        return cli(*command.split(), *options, GPU="gfx942")

    monkeypatch.chdir(tmp_path)
    Path("s.csv").write_text("M,N,K,dtype,layout\n8192,8192,512,f16,rcr\n")
    before = run("--dry-run").stdout
    assert calls() == [] and not Path("out").exists()
    assert "of CPU time" in run().stderr.partition("took")[2]
    count = sum(size for *_, size in calls())
    assert before.startswith(f"{count} instances to compile, 0 in the cache: about ")
    assert run("--dry-run").stdout == f"0 instances to compile, {count} in the cache\n"


@pytest.mark.parametrize(("header", "is_host_only"), [("ck/a.hpp", True), ("/own/a.hpp", False)])
def test_host_code_keeps_its_device_pass_for_a_users_device_variables(header, is_host_only):
    assert (HOST_ONLY in Unit(f'#include "{header}"', "ck_gen").flags) == is_host_only
