"""When a run locks the cache, and which code its records depend on."""

import ast
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ck_gen
from ck_gen import CkGenError
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.compile import cluster
from ck_gen.io import files
from ck_gen.io.cache import cache_dir
from ck_gen.io.files import lock_folder
from ck_gen.io.paths import PACKAGE
from ck_gen.parse.session import PARSER_CODE, Session, open_session
from ck_gen.parse.sources import read_source
from ck_gen.parse.workers import WorkerPool
from tests.support.files import edit
from tools.support.paths import GEMM_TABLES, MINI

SECONDS = 60


def new_session(ck=MINI):
    return Session(find_tree(ck), find_gpu(None))


@pytest.fixture
def thread():
    with ThreadPoolExecutor(1) as executor:
        yield executor


@pytest.fixture
def waiting(monkeypatch):
    """An event that is set once a run has found a folder locked."""
    event = threading.Event()
    try_to_lock = files._try_to_lock

    def watched(descriptor):
        is_locked = try_to_lock(descriptor)
        if not is_locked:
            event.set()
        return is_locked

    monkeypatch.setattr(files, "_try_to_lock", watched)
    return event


@pytest.fixture
def tasks(monkeypatch):
    """The task of each job that went to a worker."""
    tasks = []
    run = WorkerPool.run

    def watched(pool, job):
        tasks.append(job.task)
        return run(pool, job)

    monkeypatch.setattr(WorkerPool, "run", watched)
    return tasks


def test_a_warm_load_finishes_while_the_cache_is_locked(source, thread):
    def load():
        return ck_gen.load(source("G<64> op;"), ck=MINI, folders="gemm_universal")

    cold = load()
    with lock_folder(new_session().folder):
        assert thread.submit(load).result(SECONDS) == cold


def test_a_miss_waits_and_then_uses_what_the_other_run_parsed(source, thread, waiting, tasks):
    first, second = source("G<1> op;", "first.cpp"), source("G<2> op;", "second.cpp")
    with open_session(find_tree(MINI), find_gpu(None)) as other_run:
        read_source(other_run, first)
        loading = thread.submit(ck_gen.load, second, ck=MINI)
        assert waiting.wait(SECONDS)
        read_source(other_run, second)
    assert len(loading.result(SECONDS)) == 1
    assert tasks == ["user_instances", "user_instances"]


def test_a_precompiled_header_is_checked_under_the_lock(tree, thread, waiting, tasks):
    before = ck_gen.load(ck=tree, folders="gemm_universal")
    edit(tree / GEMM_TABLES, "#if 0", "#if 0 // touched")
    tasks.clear()
    folder = new_session(tree).folder
    with lock_folder(folder):
        loading = thread.submit(ck_gen.load, ck=tree, folders="gemm_universal")
        assert waiting.wait(SECONDS)
        assert tasks == []
        for header in folder.glob("*.pch"):
            header.write_bytes(b"what another run left")
    assert loading.result(SECONDS) == before
    assert "precompile" in tasks


def test_closing_a_session_ends_its_wait_and_leaves_no_lock(tree, source, thread, waiting):
    file = source("G<3> op;")
    session = new_session(tree)  # no test that runs at the same time locks this one
    with lock_folder(session.folder):
        with contextlib.closing(session):
            reading = thread.submit(read_source, session, file)
            assert waiting.wait(SECONDS)
        with pytest.raises(CkGenError, match="stopped waiting"):
            reading.result(SECONDS)
    with pytest.raises(CkGenError, match="the run has ended"):
        read_source(session, file)
    no_waiting = threading.Event()
    no_waiting.set()
    with lock_folder(session.folder, cancelled=no_waiting):
        pass


def test_a_cluster_worker_finds_unpacked_headers_while_they_are_locked(thread):
    headers = cluster._zipped_headers(find_tree(MINI))
    unpacked = cluster._unpacked(headers)
    assert unpacked.header("ck/ck.hpp")
    with lock_folder(cache_dir() / "headers"):
        assert thread.submit(cluster._unpacked, headers).result(SECONDS) == unpacked


def imported_files(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ck_gen."):
            path = PACKAGE.parent / node.module.replace(".", "/")
            if path.is_dir():
                yield from (path / f"{alias.name}.py" for alias in node.names)
            else:
                yield path.with_suffix(".py")


def test_the_cache_version_covers_the_workers_code_and_no_more():
    used = set()
    pending = [PACKAGE / "parse/clang/server.py"]
    while pending:
        file = pending.pop()
        # The rest of io/ writes files and makes digests. A changed digest is a miss anyway.
        if file not in used and file.parent != PACKAGE / "io":
            used.add(file)
            pending += imported_files(file)
    covered = {
        file
        for file in PACKAGE.rglob("*.py")
        if file.name != "__init__.py"
        and any(file.is_relative_to(PACKAGE / name) for name in PARSER_CODE)
    }
    assert covered == used | {PACKAGE / "parse/session.py", PACKAGE / "io/includes.py"}
    assert all((PACKAGE / name).exists() for name in PARSER_CODE)
