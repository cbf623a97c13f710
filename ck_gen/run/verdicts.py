"""What running an instance has shown."""

import logging
import re
import signal
from collections.abc import Container, Sequence
from typing import Literal, NamedTuple

import attrs

from ck_gen.io.formats import Format
from ck_gen.run.devices import Ending

FORMAT = Format("ck-gen-verify-report", version=1)

Judgement = Literal["right", "wrong", "failed", "unjudged"]
# The driver prints one such line for each problem, and stops at the first wrong one.
_LINE = re.compile(
    r"^(right|wrong|declined|unproven|accepted): ([^:\n]*)(?:: (.*))?$", re.MULTILINE
)
_EXITS_WHEN_DONE = (0, 3)  # all right, and some not judged
_WORST_FIRST = ("wrong", "failed", "unjudged", "right")

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    id: str
    name: str
    status: Judgement
    cause: str = ""
    """Empty only for an instance that is right."""
    right: tuple[str, ...] = ()
    """The problems that it computed rightly."""
    declined: tuple[str, ...] = ()
    """The problems that its `IsSupportedArgument` refused."""
    kernels: int | None = None
    """How many different kernels ran. Only the emulator counts them."""
    seconds: float = 0
    """For linking and running it, but not for compiling."""
    cpu_seconds: float = 0
    """For running it, with the reference and the emulator."""


@attrs.frozen
class VerifyReport:
    arch: str
    device: str
    """`gpu`, or `cpu` for the emulator."""
    compiler: str
    results: tuple[Verdict, ...]

    @property
    def ok(self) -> bool:
        return bool(self.results) and all(result.status == "right" for result in self.results)

    @property
    def place(self) -> str:
        if self.device == "gpu":
            return f"a {self.arch} GPU"
        return f"the {self.arch} emulator, not on a GPU"

    def without_times(self) -> "VerifyReport":
        """The same for each run."""
        results = (each._replace(seconds=0, cpu_seconds=0) for each in self.results)
        return attrs.evolve(self, results=tuple(results))

    def to_json(self) -> str:
        header = {"arch": self.arch, "device": self.device, "compiler": self.compiler}
        return FORMAT.dumps({**header, "instances": [result._asdict() for result in self.results]})


def judge(
    id_: str,
    name: str,
    problems: Sequence[str],
    ending: Ending,
    time_limit: float,
    rows: Container[str] = (),
) -> Verdict:
    """Read the driver's output. An instance is right only if every problem got an answer.

    `rows` are the problems that a table has chosen it for, and that it may not decline.
    """
    lines = _LINE.findall(ending.process.output)
    right = tuple(problem for word, problem, _ in lines if word == "right")
    declined = tuple(problem for word, problem, _ in lines if word == "declined")
    emulation, status = ending.emulation, ending.process.status

    def verdict(judgement: Judgement, cause: str = "") -> Verdict:
        kernels = emulation.kernels if emulation else None
        return Verdict(id_, name, judgement, cause, right, declined, kernels)

    for word, problem, difference in lines:
        if word == "wrong":
            return verdict("wrong", f"{problem}: {difference}")
    unanswered = problems[len(lines) :]
    during = f"{unanswered[0]}: " if unanswered else ""
    if emulation and emulation.unknown:
        return verdict("unjudged", emulation.unknown)
    if emulation and emulation.fault:
        return verdict("wrong", during + emulation.fault)
    if status is None:
        return verdict("failed", f"{during}still running after {time_limit:g} s")
    if status < 0:
        return verdict("failed", f"{during}crashed: {signal.strsignal(-status)}")
    if unanswered or status not in _EXITS_WHEN_DONE:
        return verdict("failed", during + ending.process.error)
    for word, problem, cause in (line for line in lines if line[1] in rows):
        if word == "declined":
            return verdict("unjudged", f"it refuses its row {problem}: {cause}")
        if word == "unproven" and cause:
            log.warning("%s: %s proves nothing at its true size, as %s", id_, problem, cause)
    if not right and any(word == "accepted" for word, _, _ in lines):
        return verdict("unjudged", "it accepts the problem, which is too large for the emulator")
    if not right and len(declined) < len(lines):
        cause = "the reference is all one value, which proves nothing; try verify --epilogue-state"
        return verdict("unjudged", cause)
    if not right:
        return verdict("unjudged", f"it declines every problem, such as {declined[0]}")
    return verdict("right")


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Those on several programs of one instance."""
    kernels = [each.kernels for each in verdicts if each.kernels is not None]
    return min(verdicts, key=lambda each: _WORST_FIRST.index(each.status))._replace(
        right=tuple(problem for each in verdicts for problem in each.right),
        declined=tuple(problem for each in verdicts for problem in each.declined),
        kernels=max(kernels, default=None),
        seconds=round(sum(each.seconds for each in verdicts), 1),
        cpu_seconds=round(sum(each.cpu_seconds for each in verdicts), 1),
    )
