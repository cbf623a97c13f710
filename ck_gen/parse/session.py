"""One run of the parser: its workers, its cache, and the files that its results rest on."""

import contextlib
import importlib.util
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from ck_gen.ck.ck_build import common_options
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.errors import CkGenError
from ck_gen.io import progress
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import code_digest, digest_of, fingerprint
from ck_gen.io.files import lock_folder
from ck_gen.io.inputs import Inputs, state_of
from ck_gen.io.paths import OWN_INCLUDES, PACKAGE, StrPath
from ck_gen.model import Found, Operation
from ck_gen.parse import system_headers
from ck_gen.parse.arguments import CommandLine
from ck_gen.parse.requests import ParseRequest, Task, unpack
from ck_gen.parse.workers import WorkerPool

T = TypeVar("T")
R = TypeVar("R")

# Every kernel includes this, and it uses most of what CK needs from HIP.
_TRIAL_SOURCE = '#include "ck/utility/common_header.hpp"\n'

log = logging.getLogger(__name__)

# The code that turns a request into a cached record. Code that only builds requests, such as
# units.py, isn't listed, because the whole request is part of the record's key.
PARSER_CODE = (
    "errors.py",
    "io/includes.py",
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

    def __init__(self, tree: CkTree, gpu: Gpu, compiler: StrPath | None = None) -> None:
        self.tree = tree
        self.gpu = gpu
        self.folder = cache_dir() / "parsed" / digest_of([tree.root, gpu.name])
        self.inputs = Inputs()
        self.pool = WorkerPool()
        self._operations: dict[Operation, Operation] = {}
        self._version = _parser_version()
        self._folder_lock: contextlib.ExitStack | None = None
        self._thread_lock = threading.Lock()
        self._closed = threading.Event()
        self._compiler = compiler
        self._command_line: CommandLine | None = None
        self._choosing_headers = threading.Lock()

    def arguments(self, options: Sequence[str] = (), *, first: Sequence[Path] = ()) -> list[str]:
        with self._choosing_headers:
            self._command_line = self._command_line or self._choose_headers()
        return self._command_line.arguments(options, first=first)

    def _choose_headers(self) -> CommandLine:
        """HIP's own headers if they are installed and CK can be read with them, else ours."""
        macros = common_options(self.tree, [self.gpu], self.inputs).macros
        named_folders = system_headers.environment_options(self.inputs)
        if hip := system_headers.hip_options(self._compiler, self.gpu, self.inputs):
            real = CommandLine(self.tree, macros, [*named_folders, *hip], has_real_hip=True)
            main = self.folder / "trial.cpp"
            error = self.answer(self.job("first_error", main, real.arguments(), text=_TRIAL_SOURCE))
            if not error:
                return real
            log.info("using ck-gen's minimal HIP headers, as CK fails with the real: %s", error)
        elif self._compiler:
            log.warning("%s names no HIP headers, so ck-gen's minimal ones serve", self._compiler)
        standard = system_headers.standard_options(self.inputs)
        return CommandLine(self.tree, macros, [*named_folders, *standard], has_real_hip=False)

    def job(self, task: Task, main: Path, arguments: list[str], **details: Any) -> ParseRequest:
        include_dirs = [str(folder) for folder in (*self.tree.include_dirs, OWN_INCLUDES)]
        details.setdefault("subject", str(main))
        return ParseRequest(task, str(main), arguments, include_dirs, self.gpu.device, **details)

    def cached(self, job: ParseRequest, context: object = None) -> Any:
        """The stored record, if the job, its context and each file that it read are the same."""
        record = read_record(self._record_file(job))
        if record is None or record["key"] != self._key(job, context):
            return None
        return record if self.inputs.adopt_if_current(record["inputs"]) else None

    def run(self, job: ParseRequest, context: object = None) -> Any:
        """The record of a job that missed the cache, or whose precompiled header is needed."""
        self._lock_cache()
        # Another run may have done the job while we waited for the lock.
        record = self.cached(job, context)
        if record and _output_is_intact(job, record):
            return record
        record = {**self.pool.run(job), "key": self._key(job, context)}
        if job.task == "precompile":
            record["output"] = _state_of_output(job, record)
        write_record(self._record_file(job), record)
        self.inputs.states.update(record["inputs"])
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
    return job.task != "precompile" or bool(record["output"] == _state_of_output(job, record))


def _state_of_output(job: ParseRequest, record: Any) -> str:
    """A precompiled header knows its files by their times, and reads a touched one twice."""
    times = [state_of(f"stat:{path}") for path, state in record["inputs"].items() if state]
    return digest_of([fingerprint(job.precompiled), times])


@contextlib.contextmanager
def open_session(tree: CkTree, gpu: Gpu, compiler: StrPath | None = None) -> Iterator[Session]:
    with contextlib.closing(Session(tree, gpu, compiler)) as session:
        yield session
