"""One run of the parser: its workers, its cache, and the files that its results rest on."""

import contextlib
import functools
import importlib.util
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.errors import CkGenError
from ck_gen.io import progress
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import code_digest, digest, digest_of, fingerprint
from ck_gen.io.files import lock_folder, read_bytes
from ck_gen.io.paths import PACKAGE
from ck_gen.model import Found, Operation
from ck_gen.parse.requests import ParseRequest, Task, unpack
from ck_gen.parse.workers import WorkerPool

T = TypeVar("T")
R = TypeVar("R")


# The code that turns a request into a cached record. Code that only builds requests, such as
# units.py, isn't listed, because the whole request is part of the record's key.
PARSER_CODE = (
    "errors.py",
    "model.py",
    "spelling.py",
    "parse/clang",
    "parse/requests.py",
    "parse/session.py",
    "parse/standins",
)


def _parser_version() -> str:
    code = [PACKAGE / name for name in PARSER_CODE]
    # libclang's bindings change with its releases, and are far quicker to hash than the library.
    libclang = importlib.util.find_spec("clang")
    if libclang and libclang.origin:
        code.append(Path(libclang.origin).with_name("cindex.py"))
    return code_digest(*code)


class Session:
    """Answers requests from the cache, or else from a worker.

    Reading the cache needs no lock, because each record is replaced whole. The first miss locks
    the cache folder until the session ends, so that no other run replaces a precompiled header
    or a generated source while our workers read it.
    """

    def __init__(self, tree: CkTree, gpu: Gpu) -> None:
        self.tree = tree
        self.gpu = gpu
        self.folder = cache_dir() / "parsed" / digest_of([tree.root, gpu.name])
        self.inputs: dict[str, str] = {}
        """The fingerprint of every file and folder that a result depends on."""
        self.pool = WorkerPool()
        self._fingerprint = functools.cache(fingerprint)
        self._operations: dict[Operation, Operation] = {}
        self._version = _parser_version()
        self._folder_lock: contextlib.ExitStack | None = None
        self._thread_lock = threading.Lock()
        self._closed = threading.Event()
        self.depend_on(tree.root / "CMakeLists.txt")

    def job(self, task: Task, main: Path, arguments: list[str], **details: Any) -> ParseRequest:
        include_dirs = [str(folder) for folder in self.tree.include_dirs]
        details.setdefault("subject", str(main))
        return ParseRequest(task, str(main), arguments, include_dirs, self.gpu.name, **details)

    def depend_on(self, path: Path) -> None:
        self.inputs[str(path)] = self._fingerprint(str(path))

    def read(self, path: Path) -> bytes:
        content = read_bytes(path)
        self.inputs[str(path)] = digest(content)
        return content

    def cached(self, job: ParseRequest, context: object = None) -> Any:
        """The stored record, if the job, its context and each file that it read are the same."""
        record = read_record(self._record_file(job))
        if record is None or record["key"] != self._key(job, context):
            return None
        if any(self._fingerprint(path) != known for path, known in record["inputs"].items()):
            return None
        self.inputs.update(record["inputs"])
        return record

    def run(self, job: ParseRequest, context: object = None) -> Any:
        """The record of a job that missed the cache, or whose precompiled header is needed."""
        self._lock_cache()
        # Another run may have done the job while we waited for the lock.
        record = self.cached(job, context)
        if record and _output_is_intact(job, record):
            return record
        record = {**self.pool.run(job), "key": self._key(job, context)}
        if job.task == "precompile":
            record["output"] = fingerprint(job.precompiled)
        write_record(self._record_file(job), record)
        self.inputs.update(record["inputs"])
        return record

    def answer(self, job: ParseRequest) -> Any:
        record = self.cached(job) or self.run(job)
        return record["result"]

    def found(self, result: Any) -> Iterator[Found]:
        return unpack(result, self._operations)

    def map(self, work: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
        """Work on as many items at once as there are cores. The first error in order wins."""
        threads = ThreadPoolExecutor(self.pool.size)
        try:
            return list(progress.track(threads.map(work, items), len(items), label))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._closed.set()
        try:
            self.pool.close()
        finally:
            with self._thread_lock:
                if self._folder_lock:
                    self._folder_lock.close()

    def _lock_cache(self) -> None:
        with self._thread_lock:
            # After an error, other threads may get here late. Nobody would release their lock.
            if self._closed.is_set():
                raise CkGenError("the run has ended")
            if self._folder_lock is None:
                held = contextlib.ExitStack()
                held.enter_context(lock_folder(self.folder, cancelled=self._closed))
                self._folder_lock = held

    def _record_file(self, job: ParseRequest) -> Path:
        # A new answer replaces the old one, so the cache doesn't grow with each edit.
        return self.folder / f"{digest_of([job.task, job.main, job.arguments])}.json"

    def _key(self, job: ParseRequest, context: object) -> str:
        return digest_of([self._version, job, context])


def _output_is_intact(job: ParseRequest, record: Any) -> bool:
    if job.task != "precompile":
        return True
    return bool(record["output"] == fingerprint(job.precompiled))


@contextlib.contextmanager
def open_session(tree: CkTree, gpu: Gpu) -> Iterator[Session]:
    with contextlib.closing(Session(tree, gpu)) as session:
        yield session
