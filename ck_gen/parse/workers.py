"""Run jobs in worker processes, so that a crash or a hang inside libclang is only an error."""

import contextlib
import json
import os
import queue
import select
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

from ck_gen.errors import CkGenError, Location
from ck_gen.io.process import python_command, tethered
from ck_gen.parse.requests import ParseRequest
from ck_gen.parse.system_headers import without_folder_variables

TIME_LIMIT = 120.0
"""Seconds for one translation unit. The slowest of CK's take a third of this."""


class _Worker:
    def __init__(self) -> None:
        self._resources = contextlib.ExitStack()
        scratch = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="ck-gen-"))
        self._stderr = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        started = tethered(
            python_command("from ck_gen.parse.clang.server import serve; serve()"),
            cwd=scratch,
            env=without_folder_variables(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
        )
        self.process = self._resources.enter_context(started)

    def ask(self, job: ParseRequest) -> Any:
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(job).encode() + b"\n")
            self.process.stdin.flush()
        if not self._answers_in_time():
            message = f"gave up on this file after {TIME_LIMIT:g} s"
            raise CkGenError(message, Location(job.subject))
        answer = self.process.stdout.readline()
        if not answer.endswith(b"\n"):
            message = f"libclang crashed or ran out of memory here ({self._cause_of_exit()})"
            raise CkGenError(message, Location(job.subject))
        return json.loads(answer)

    def _cause_of_exit(self) -> str:
        """The last line that the worker printed, or else its exit status."""
        status = self.process.wait()
        self._stderr.seek(0)
        printed = self._stderr.read().decode(errors="replace").strip()
        return printed.rpartition("\n")[2] or str(status)

    def _answers_in_time(self) -> bool:
        """Waiting for a core of a busy machine doesn't count. Waiting for anything else does."""
        assert self.process.stdout
        spent = 0.0
        while spent < TIME_LIMIT:
            before = self._processor_seconds()
            readable, _, _ = select.select([self.process.stdout], [], [], 1)
            if readable:
                return True
            used = self._processor_seconds() - before
            # A worker that used no processor time is blocked, so the whole second counts.
            spent += used if used else 1
        return False

    def _processor_seconds(self) -> float:
        try:
            stat = Path(f"/proc/{self.process.pid}/stat").read_bytes()
        except OSError:
            return 0
        # The program's name stands in parentheses and may hold spaces. See proc(5) for the rest.
        fields = stat.rpartition(b")")[2].split()
        user_and_system_ticks = fields[11:13]
        return sum(map(int, user_and_system_ticks)) / os.sysconf("SC_CLK_TCK")

    def stop(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._resources.close()


class WorkerPool:
    """Workers start when they are first needed, and serve any thread that asks."""

    def __init__(self) -> None:
        self.size = min(len(os.sched_getaffinity(0)), 16)
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._started: list[_Worker] = []
        self._closed = False
        self._lock = threading.Lock()

    def run(self, job: ParseRequest) -> Any:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._start()
        answer = self._ask(worker, job)
        if "error" in answer:
            raise CkGenError(answer["error"], Location(*answer["location"]))
        return answer

    def _start(self) -> _Worker:
        with self._lock:
            # After an error, other threads are still at work when the pool closes.
            if self._closed:
                raise CkGenError("the run has ended")
            worker = _Worker()
            self._started.append(worker)
        return worker

    def _ask(self, worker: _Worker, job: ParseRequest) -> Any:
        try:
            answer = worker.ask(job)
        except CkGenError:
            worker.process.kill()
            raise
        self._idle.put(worker)
        return answer

    def close(self) -> None:
        with self._lock:
            self._closed = True
            # A late job must not go to a stopped worker.
            self._idle = queue.SimpleQueue()
        for worker in self._started:
            worker.stop()
