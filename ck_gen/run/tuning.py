"""Run a tuning driver on this machine's GPU: check each candidate, and time the right ones."""

import contextlib
import logging
import platform
import re
import shutil
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ck_gen.ck.gpus import find_gpu
from ck_gen.errors import CkGenError, counted
from ck_gen.io import progress
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest_of, fingerprint
from ck_gen.io.files import read_bytes
from ck_gen.io.process import ProcessResult
from ck_gen.run.devices import Ending, NoGpuError, installed_compute_units, run_on
from ck_gen.run.tuning_plan import FORMAT, LISTER, PLAN, Timing, TuningPlan
from ck_gen.run.verdicts import judge
from ck_gen.tuning.table_rows import Cells

_TIMES = re.compile(r"^microseconds:((?: [0-9]+\.?[0-9]*)+)$", re.MULTILINE)

log = logging.getLogger(__name__)


def require_gpu(lister: Path, arch: str) -> int:
    """Returns its compute units."""
    try:
        return installed_compute_units(lister, find_gpu(arch))
    except NoGpuError as error:
        raise CkGenError(
            f"tune measures on a GPU, and {error.message}; "
            "--build-driver DIR builds what --driver DIR runs on another machine"
        ) from None


@contextlib.contextmanager
def _executable(file: Path) -> Iterator[Path]:
    """A copy that can be run, however the file has travelled."""
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
        copy = Path(folder, "driver")
        copy.write_bytes(read_bytes(file))
        copy.chmod(0o755)
        yield copy


class Tuner:
    """Each run is a process of its own, so a fault ends only that, and is recorded at once."""

    def __init__(self, folder: Path, time_limit: float) -> None:
        self._folder, self._time_limit = folder, time_limit
        self._plan = FORMAT.read(folder / PLAN, TuningPlan)
        with _executable(folder / LISTER) as lister:
            self._units = require_gpu(lister, self._plan.arch)
        programs = [fingerprint(folder / "programs" / id_) for id_ in self._plan.checks]
        identity = [fingerprint(folder / PLAN), programs, platform.node(), self._units]
        self._journal = cache_dir() / "tuning" / digest_of(identity)

    def winners(self, *, allow_unserved: bool) -> list[Cells]:
        """The rows of the table."""
        plan = self._plan
        ids = progress.track(plan.checks, len(plan.checks), "Verifying", lines=True)
        right = {id_ for id_ in ids if self._is_right(id_)}
        timings = [timing for timing in plan.timings if timing.id in right]
        best: dict[str, tuple[float, Timing]] = {}
        in_parts: dict[str, tuple[float, Timing]] = {}
        for timing in progress.track(timings, len(timings), "Timing", lines=True):
            time, winners = self._microseconds(timing), in_parts if timing.adds_parts else best
            if time and (timing.key not in winners or time < winners[timing.key][0]):
                winners[timing.key] = time, timing

        keys = dict.fromkeys(timing.key for timing in plan.timings)
        if lost := [key for key in keys if key not in best]:
            shapes = counted(len(lost), "shape")
            message = f"no candidate gave the right result for {shapes}, such as {lost[0]}"
            if not allow_unserved or not best:
                raise CkGenError(f"{message}; try a larger --top, or --allow-unserved")
            log.warning("%s", message)
        card: Cells = {"cu_num": self._units} if self._units else {}
        rows = {key: it.row | card | {"us": round(time, 2)} for key, (time, it) in best.items()}
        for key, (time, timing) in in_parts.items():
            if key in best and time < best[key][0]:
                rows[key] |= timing.row | {"f32_us": round(time, 2)}
        return [*rows.values(), *(row for row in plan.fallbacks if row["id"] in right)]

    def forget(self) -> None:
        """Once the table is written, the next run is to measure anew."""
        shutil.rmtree(self._journal, ignore_errors=True)

    def _is_right(self, id_: str) -> bool:
        problems = self._plan.checks[id_]
        verdict = judge(id_, "", problems, Ending(self._run(id_, problems)), self._time_limit)
        if verdict.status != "right":
            log.warning("%s is left out: %s: %s", id_, verdict.status, verdict.cause)
        return verdict.status == "right"

    def _microseconds(self, timing: Timing) -> float | None:
        ended = self._run(timing.id, ["--time", timing.problem])
        times = _TIMES.search(ended.output) if ended.status == 0 else None
        if median := times and statistics.median(map(float, times[1].split())):
            return median
        cause = "it took too long" if ended.status is None else ended.error
        log.warning("%s has no time for %s: %s", timing.id, timing.problem, cause)
        return None

    def _run(self, id_: str, arguments: Sequence[str]) -> ProcessResult:
        record_file = self._journal / digest_of([id_, arguments])
        if record := read_record(record_file):
            return ProcessResult(*record)
        with _executable(self._folder / "programs" / id_) as program:
            ended = run_on(None, [str(program), *arguments], program.parent, self._time_limit)
        if ended.process.status == 0:  # anything else may have been a fault of the machine
            write_record(record_file, ended.process)
        return ended.process
