"""One run of the parser: its workers, its cache, and the files that its results rest on."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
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


class Session:
    def __init__(self, tree: CkTree, gpu: Gpu) -> None:
        self.tree = tree
        self.gpu = gpu
        self.folder = cache_dir() / "parsed" / digest_of([tree.root, gpu.name])
        self.inputs: dict[str, str] = {}
        """The fingerprint of every file and folder that a result depends on."""
        self.pool = WorkerPool()
        self._fingerprint = functools.cache(fingerprint)
        self._operations: dict[Operation, Operation] = {}
        code = (PACKAGE / name for name in ("parse", "model.py", "spelling.py"))
        self._version = code_digest(*code)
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
        """The stored answer, if the job, its context and each file that it read are the same."""
        record = read_record(self._slot(job))
        if record is None or record["key"] != self._key(job, context):
            return None
        if any(self._fingerprint(path) != known for path, known in record["inputs"].items()):
            return None
        self.inputs.update(record["inputs"])
        return record

    def run(self, job: ParseRequest, context: object = None) -> Any:
        record = {**self.pool.run(job), "key": self._key(job, context)}
        if job.task == "precompile":
            record["output"] = fingerprint(job.precompiled)
        write_record(self._slot(job), record)
        self.inputs.update(record["inputs"])
        return record

    def answer(self, job: ParseRequest) -> Any:
        return (self.cached(job) or self.run(job))["result"]

    def found(self, result: Any) -> Iterator[Found]:
        return unpack(result, self._operations)

    def map(self, work: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
        """Work on as many items at once as there are cores. The first error in order wins."""
        threads = ThreadPoolExecutor(self.pool.size)
        try:
            return list(progress.track(threads.map(work, items), len(items), label))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _slot(self, job: ParseRequest) -> Path:
        # A new answer replaces the old one, so the cache doesn't grow with each edit.
        return self.folder / f"{digest_of([job.task, job.main, job.arguments])}.json"

    def _key(self, job: ParseRequest, context: object) -> str:
        return digest_of([self._version, job, context])


@contextlib.contextmanager
def open_session(tree: CkTree, gpu: Gpu) -> Iterator[Session]:
    session = Session(tree, gpu)
    with lock_folder(session.folder), contextlib.closing(session.pool):
        yield session
