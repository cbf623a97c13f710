"""Record what a result depends on. Every cache, the stamp and the depfile use this.

`Dependencies` maps keys to their states. A key is one of these:

- An absolute path, as it was opened and with its links in place. Its state is the digest of the
  file's content or of the names in the folder, and is empty if there is neither.
- `env:NAME`, an environment variable.
- `link:PATH`, the place that a path leads to.
- `stat:PATH`, a file's size and time: for a program, which is too large to read on every run.
"""

import contextlib
import os
import stat
import time
from collections.abc import Mapping
from pathlib import Path

from ck_gen.io.cache import cache_dir
from ck_gen.io.digests import digest, digest_of, fingerprint
from ck_gen.io.files import read_bytes
from ck_gen.io.paths import StrPath

Dependencies = dict[str, str]


def state_of(key: str) -> str:
    if key.startswith("/"):
        return fingerprint(key)
    kind, _, name = key.partition(":")
    if kind == "env":
        return digest_of(os.environ.get(name))
    if kind == "link":
        return os.path.realpath(name)
    try:
        status = Path(name).stat()
    except OSError:
        return ""
    return digest_of([os.path.realpath(name), status.st_size, status.st_mtime_ns])


def path_key(path: StrPath) -> str:
    return str(Path(path).absolute())


def files_in(states: Mapping[str, str]) -> list[str]:
    """The files and folders whose times tell a build tool of a change.

    A missing file is watched through the folder in which it would appear.
    That isn't done for our cache, which each run may change, nor for `/`, which CMake garbles.
    """
    paths = {key: state for key, state in states.items() if key.startswith("/")}
    parents = {Path(path).parent for path, state in paths.items() if not state}
    present = {path for path, state in paths.items() if state}
    watched = (p for p in parents if p.name and p.is_dir() and not p.is_relative_to(cache_dir()))
    return sorted(present.union(map(str, watched)))


def changed_since(start_ns: int, states: Mapping[str, str]) -> str:
    """A file that has been written between then and now, even if it was then restored.

    A later time comes from another machine's clock. Our cache is written by the run itself.
    """
    now, cache = time.time_ns(), f"{cache_dir()}/"
    for key in states:
        if key.startswith("/") and not key.startswith(cache):
            with contextlib.suppress(OSError):
                status = Path(key).stat()
                if stat.S_ISREG(status.st_mode) and start_ns < status.st_ctime_ns <= now:
                    return key
    return ""


class Inputs:
    """Records the dependencies of one run, and looks at each only once."""

    def __init__(self) -> None:
        self.states: Dependencies = {}
        self._seen: Dependencies = {}

    def add(self, *keys: str) -> None:
        self.states |= {key: self._state(key) for key in keys}

    def add_paths(self, *paths: StrPath) -> None:
        self.add(*map(path_key, paths))

    def read(self, path: Path) -> bytes:
        content = read_bytes(path)
        self.states[path_key(path)] = digest(content)
        return content

    def getenv(self, name: str) -> str | None:
        self.add(f"env:{name}")
        return os.environ.get(name)

    def adopt_if_current(self, earlier: Mapping[str, str]) -> bool:
        """Whether an earlier result still holds. If so, this run depends on what that one did."""
        if any(self._state(key) != state for key, state in earlier.items()):
            return False
        self.states.update(earlier)
        return True

    def _state(self, key: str) -> str:
        if key not in self._seen:
            self._seen[key] = state_of(key)
        return self._seen[key]
