"""What running an instance has shown."""

import re
import signal
from collections.abc import Sequence
from typing import Literal, NamedTuple

import attrs

from ck_gen.io.formats import Format
from ck_gen.run.devices import Ending

FORMAT = Format("ck-gen-verify-report", version=1)

Judgement = Literal["right", "wrong", "failed", "unjudged"]
# The driver prints one such line for each problem, and stops at the first wrong one.
_LINE = re.compile(r"^(right|wrong|declined|unproven): ([^:\n]*)(?:: (.*))?$", re.MULTILINE)
_EXITS_WHEN_DONE = (0, 3)  # all right, and some declined or unproven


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

    def to_json(self) -> str:
        header = {"arch": self.arch, "device": self.device, "compiler": self.compiler}
        return FORMAT.dumps({**header, "instances": [result._asdict() for result in self.results]})


def judge(
    id_: str, name: str, problems: Sequence[str], ending: Ending, time_limit: float
) -> Verdict:
    """Read the driver's output. An instance is right only if every problem got an answer."""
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
    if not right and len(declined) < len(lines):
        cause = "the reference is all one value, which proves nothing; try --epilogue-state"
        return verdict("unjudged", cause)
    if not right:
        return verdict("unjudged", f"it declines every problem, such as {declined[0]}")
    return verdict("right")
