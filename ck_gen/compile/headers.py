"""The headers that a compilation may read, be they CK's, the user's, HIP's or the compiler's."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.compile.compiler import Compiler
from ck_gen.io.digests import digest_of, fingerprint
from ck_gen.io.files import as_bytes
from ck_gen.io.includes import Include, SearchPath, includes_in
from ck_gen.io.inputs import Inputs
from ck_gen.parse.system_headers import environment_options, hip_options


class HeaderState(NamedTuple):
    digest: str
    """Of their names and contents, in the order in which they are reached. No folder counts."""
    change_times: dict[str, int | None]
    """By path, from just before each file was digested. None for one that was missing."""

    def changed_file(self) -> str | None:
        """The times also tell of an edit that has been undone since."""
        times = self.change_times.items()
        return next((path for path, time in times if _change_time(path) != time), None)


class Headers:
    def __init__(self, compiler: Compiler, gpu: Gpu, options: Sequence[str] = ()) -> None:
        of_system = [*environment_options(Inputs()), *hip_options(compiler.path, gpu, Inputs())]
        self._search = SearchPath([*options, *of_system])
        self._states: dict[frozenset[Include], HeaderState] = {}

    def state(self, sources: Iterable[str]) -> HeaderState:
        """As it was when sources with these includes were first asked about."""
        includes = frozenset(each for text in sources for each in includes_in(as_bytes(text)))
        if includes not in self._states:
            files = list(self._search.reachable([*self._search.forced, *sorted(includes)]))
            times = dict.fromkeys(self._search.absent) | {f: _change_time(f) for f in files}
            digests = [(file.rpartition("/")[2], fingerprint(file)) for file in files]
            self._states[includes] = HeaderState(digest_of(digests), times)
        return self._states[includes]


def _change_time(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116  (pathlib would double the time)
    except OSError:
        return None
