"""What only a real process shows: limits of the machine, signals, and the exit status."""

import gzip
import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest

from ck_gen.io import process
from tests.support.waiting import has_ended, wait_until
from tools.provoke_crash import cold_reads
from tools.support.paths import MINI, ROOT

COMMAND = [sys.executable, "-m", "ck_gen"]


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_fails(mini, tmp_path, unbuffered):
    with (tmp_path / "out").open("w") as out:
        done = subprocess.run(
            [*COMMAND, "list", "--ck", MINI, "--format=csv"],
            stdout=out,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, b"ck-gen: error: File too large")


def test_ctrl_c_during_the_imports_ends_quietly():
    interrupt = """
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def hook(event, arguments):
    if event == "import" and arguments[0] == "click":
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(hook)
runpy.run_module("ck_gen", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", interrupt], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_no_worker_outlives_a_killed_run(source, tmp_path):
    os.mkfifo(tmp_path / "pipe.hpp")
    command = [*COMMAND, "list", "--ck", MINI, source('#include "pipe.hpp"')]
    with psutil.Popen(command) as run, (tmp_path / "pipe.hpp").open("w"):
        children = run.children(recursive=True)
        run.kill()
        assert children
        wait_until(lambda: all(has_ended(child.pid) for child in children))


def test_a_warm_cache_may_be_read_only(cli, mini, tmp_path, monkeypatch):
    cache, replace = os.environ["XDG_CACHE_HOME"], os.replace

    def refuse_in_cache(old, new):  # permissions wouldn't stop root
        if str(new).startswith(cache):
            raise PermissionError(13, "Permission denied")
        replace(old, new)

    cli("generate", "-o", tmp_path / "first")
    monkeypatch.setattr("pathlib.Path.replace", refuse_in_cache)
    assert "10 instances" in cli("generate", "-o", tmp_path / "second").stderr


def test_a_compressed_table_is_a_table(cli, tmp_path):
    table = (ROOT / "fixtures/stored/tuned-v1.csv").read_bytes()
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(table))
    assert "0 faulty rows" in cli("check", tmp_path / "t.csv.gz").stderr


def test_libclang_survives_the_setting_that_provokes_its_crash():
    assert cold_reads(2) == []


def test_a_worker_finds_the_packages_that_its_parent_does(tmp_path, monkeypatch):
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "twice.py").write_text(f"print({folder!r})")
    monkeypatch.syspath_prepend(tmp_path / "first")
    ended = process.run(process.python_command("import ck_gen, twice"), tmp_path / "second", 60)
    assert ended.output == "first\n"
