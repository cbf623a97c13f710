"""One run of the parser: its workers, its cache, and the files that its results rest on."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from ck_gen import files, progress
from ck_gen.gpus import Gpu
from ck_gen.model import Found, Operation
from ck_gen.parse.jobs import Job, Task, unpack
from ck_gen.parse.pool import Pool
from ck_gen.tree import CkTree

T = TypeVar("T")
R = TypeVar("R")


class Session:
    def __init__(self, tree: CkTree, gpu: Gpu) -> None:
        self.tree = tree
        self.gpu = gpu
        self.folder = files.cache_dir() / "parsed" / files.digest_of([tree.root, gpu.name])
        self.inputs: dict[str, str] = {}
        """The fingerprint of every file and folder that a result depends on."""
        self.pool = Pool()
        self._fingerprint = functools.cache(files.fingerprint)
        self._operations: dict[Operation, Operation] = {}
        code = (files.PACKAGE / name for name in ("parse", "model.py", "spelling.py"))
        self._version = files.code_digest(*code)
        self.depend_on(tree.root / "CMakeLists.txt")

    def job(self, task: Task, main: Path, arguments: list[str], **details: Any) -> Job:
        include_dirs = [str(folder) for folder in self.tree.include_dirs]
        details.setdefault("subject", str(main))
        return Job(task, str(main), arguments, include_dirs, self.gpu.name, **details)

    def depend_on(self, path: Path) -> None:
        self.inputs[str(path)] = self._fingerprint(str(path))

    def read(self, path: Path) -> bytes:
        content = files.read_bytes(path)
        self.inputs[str(path)] = files.digest(content)
        return content

    def cached(self, job: Job, context: object = None) -> Any:
        """The stored answer, if the job, its context and each file that it read are the same."""
        record = files.read_record(self._slot(job))
        if record is None or record["key"] != self._key(job, context):
            return None
        if any(self._fingerprint(path) != known for path, known in record["inputs"].items()):
            return None
        self.inputs.update(record["inputs"])
        return record

    def run(self, job: Job, context: object = None) -> Any:
        record = {**self.pool.run(job), "key": self._key(job, context)}
        if job.task == "precompile":
            record["output"] = files.fingerprint(job.precompiled)
        files.write_record(self._slot(job), record)
        self.inputs.update(record["inputs"])
        return record

    def answer(self, job: Job) -> Any:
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

    def _slot(self, job: Job) -> Path:
        # A new answer replaces the old one, so the cache doesn't grow with each edit.
        return self.folder / f"{files.digest_of([job.task, job.main, job.arguments])}.json"

    def _key(self, job: Job, context: object) -> str:
        return files.digest_of([self._version, job, context])


@contextlib.contextmanager
def open_session(tree: CkTree, gpu: Gpu) -> Iterator[Session]:
    session = Session(tree, gpu)
    with files.locked(session.folder), contextlib.closing(session.pool):
        yield session
