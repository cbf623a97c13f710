"""The accesses that a wave has started and not yet waited for.

The emulator finishes each one at once, but a GPU doesn't. So a kernel that touches a load's
registers before a wait count covers that load is wrong, whatever it computes here.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ck_gen.emulator.architectures import Transfer
from ck_gen.emulator.races import LdsAccess


class EarlyUseError(Exception):
    def __init__(self, load: int) -> None:
        self.load = load
        """The position of the instruction whose result may not have arrived."""


class Started(NamedTuple):
    position: int
    results: int = 0
    """A bit for each half of a register that it fills."""
    lds_writes: Sequence[LdsAccess] = ()
    load_into_lds: int | None = None
    """Its number in the `LdsLog`."""


class InFlight:
    """Waves that run in step have started the same accesses, so they share one of these."""

    def __init__(self, counters: Mapping[Transfer, str]) -> None:
        self._counters = counters
        # By counter. Scalar loads finish in any order, and all else in the order of its start.
        self._in_order: dict[str, list[Started]] = defaultdict(list)
        self._scalar: list[Started] = []
        self.awaited = 0
        """The results of them all."""

    def copy(self) -> "InFlight":
        other = InFlight(self._counters)
        other._in_order.update({name: list(each) for name, each in self._in_order.items()})
        other._scalar, other.awaited = list(self._scalar), self.awaited
        return other

    def start(self, kind: Transfer, access: Started) -> None:
        is_scalar = kind is Transfer.SCALAR_LOAD
        queue = self._scalar if is_scalar else self._in_order[self._counters[kind]]
        if access.results & self.awaited:
            # A load may take the registers of one that is sure to finish before it.
            self.require_arrived(access.results, apart_from=None if is_scalar else queue)
        # A store at the head of its queue is dropped, since no wait depends on it.
        if queue or access.results or access.lds_writes or access.load_into_lds is not None:
            queue.append(access)
            self.awaited |= access.results

    def wait(self, counter: str, most: int) -> list[Started]:
        """Let at most so many stay in flight. Returns those that are now sure to have finished."""
        queue = self._in_order[counter]
        finished = queue[: max(len(queue) - most, 0)]
        del queue[: len(finished)]
        if most == 0 and counter == self._counters[Transfer.SCALAR_LOAD]:
            finished += self._scalar
            self._scalar = []
        if finished:
            self.awaited = 0
            for remaining in self._queues():
                for access in remaining:
                    self.awaited |= access.results
        return finished

    def lds_writes(self) -> list[LdsAccess]:
        queue = self._in_order[self._counters[Transfer.LDS]]
        return [write for access in queue for write in access.lds_writes]

    def require_arrived(self, registers: int, apart_from: list[Started] | None = None) -> None:
        for queue in self._queues():
            for access in () if queue is apart_from else queue:
                if access.results & registers:
                    raise EarlyUseError(access.position)

    def _queues(self) -> list[list[Started]]:
        return [*self._in_order.values(), self._scalar]
