"""Killed, out of disk, or run twice at once: the next run must come out as a clean one does."""

import os
import resource
import subprocess
import sys

import pytest

from tests.support.files import contents
from tools.support.paths import LIBRARY

# Dies without cleaning up, just before the nth file takes its final name.
DIE = """
import itertools, os, sys
from ck_gen.cli import main
calls, last = itertools.count(1), int(sys.argv.pop(1))
sys.addaudithook(lambda event, _: event == "os.rename" and next(calls) == last and os._exit(9))
main()
"""


@pytest.fixture(params=["generate", "inductor"])
def start(request, tree, tmp_path):
    """Starts the command on the folder `out`, with a cache of its own."""
    for folder in ("gemm_universal_batched", "grouped_conv2d_fwd"):  # a third as much to parse
        for file in (tree / LIBRARY / folder).iterdir():
            file.unlink()

    def start(*python, out="out", **options):
        python = map(str, python or ("-m", "ck_gen"))
        command = [sys.executable, *python, request.param, "--ck", tree, "-o", tmp_path / out]
        env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True, **options)

    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    return start


def assert_recovers(start, tmp_path):
    assert [start(out=out).wait() for out in ("out", "clean")] == [0, 0]
    assert contents(tmp_path / "out") == contents(tmp_path / "clean") | {"notes.txt": b"mine"}


def test_killed_again_and_again(start, tmp_path):
    deaths = 0
    while start("-c", DIE, 3 + deaths).wait() == 9:
        deaths += 1
    assert deaths >= 2
    assert_recovers(start, tmp_path)


def test_out_of_disk(start, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    assert start(out="clean").wait() == 0
    process = start(preexec_fn=limit)
    last_line = process.communicate()[1].splitlines()[-1]
    assert (process.returncode, last_line.partition(": error: ")[2]) == (
        1,
        "cannot write this file: File too large",
    )
    assert_recovers(start, tmp_path)


def test_twice_at_once(start, tmp_path):
    assert [process.wait() for process in [start(), start()]] == [0, 0]
    assert_recovers(start, tmp_path)
