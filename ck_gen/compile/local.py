"""Run jobs on this machine, as many at once as its cores and memory allow."""

import functools
import os
import re
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from pathlib import Path
from typing import TypeVar

from ck_gen.ck.tree import CkTree
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.job import Compiled, CompileJob, run_job
from ck_gen.io import process

K = TypeVar("K")
T = TypeVar("T")
_MEMORY_PER_JOB = 4 * 1024**3  # for a source with eight large instances


def default_parallelism() -> int:
    available = re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
    memory = int(available[1]) * 1024 if available else _MEMORY_PER_JOB
    container = Path("/sys/fs/cgroup/memory.max")
    if container.is_file() and (limit := container.read_text().strip()).isdecimal():
        memory = min(memory, int(limit))
    return max(1, min(len(os.sched_getaffinity(0)), memory // _MEMORY_PER_JOB))


class Machine:
    def __init__(
        self, compiler: Compiler, tree: CkTree, time_limit: float, at_once: int | None
    ) -> None:
        self._settings = compiler, tree.include_dirs, time_limit
        self.count = at_once or default_parallelism()

    def run(self, jobs: Mapping[K, CompileJob]) -> Generator[tuple[K, Compiled]]:
        tasks = {key: functools.partial(run_job, job, *self._settings) for key, job in jobs.items()}
        return run_in_threads(tasks, self.count)

    def close(self) -> None:
        """Closing a run is enough to stop its compilers."""


def run_in_threads(
    tasks: Mapping[K, Callable[[], T]], at_once: int | None
) -> Generator[tuple[K, T]]:
    """Each task's result as it ends. Closing this stops the processes that the tasks started."""
    with ThreadPoolExecutor(at_once or default_parallelism()) as threads:
        futures = {threads.submit(task): key for key, task in tasks.items()}
        try:
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        finally:
            # A thread may be just about to start its compiler, so stopping once isn't enough.
            started = [future for future in futures if not future.cancel()]
            while wait(started, timeout=0.1).not_done:
                process.stop_all()
