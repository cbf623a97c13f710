"""The cache of compilations: a record for each instance, which names an object file.

Both are checked whenever they are read. A share has the same files as the local folder.
"""

import contextlib
import logging
import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from ck_gen.compile.job import Outcome
from ck_gen.compile.share import VARIABLE, named_share
from ck_gen.errors import counted
from ck_gen.io.cache import cache_dir, read_record, sealed, unsealed
from ck_gen.io.digests import digest, fingerprint
from ck_gen.io.files import read_bytes, write_atomically

FOLDER = "compiled"
OWN_FILE = re.compile(r"(results|objects)/\w\w/[0-9a-f]{32}(\.o)?")

log = logging.getLogger(__name__)


class Built(NamedTuple):
    outcome: Outcome
    object_file: Path | None = None
    """It may hold other instances too."""
    suffix: str = ""
    """What ends the linker's names for the instance's functions there."""


class _Record(msgspec.Struct):
    key: str
    outcome: Outcome
    object: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]*\Z")]
    suffix: Annotated[str, msgspec.Meta(pattern=r"\A\w*\Z")]


class Store:
    def __init__(self) -> None:
        self._folder = cache_dir() / FOLDER
        self._share = named_share()
        self._intact: set[str] = set()
        self._shared: set[str] = set()
        self._traffic: Counter[str] = Counter()
        self._damaged: set[str] = set()

    def get(self, key: str) -> Built | None:
        record = self._local(key)
        if not (record and record.object):
            record = self._fetched(key) or record
        if not record:
            return None
        file = self._folder / _object_path(record.object) if record.object else None
        _mark_as_used(self._folder / _record_path(key), file)
        return Built(record.outcome, file, record.suffix)

    def put_object(self, code: bytes) -> Path | None:
        if not code:
            return None
        file = self._folder / _object_path(digest(code))
        write_atomically(file, code)
        return file

    def put(self, key: str, built: Built) -> None:
        if built.outcome.status != "unfinished":
            name = built.object_file.stem if built.object_file else ""
            record = _Record(key, built.outcome, name, built.suffix)
            self._keep(record)
            self._send(record)

    def offer(self, key: str) -> None:
        """Give the share a local result that it lacks, such as one from before it was named."""
        if self._share and self._share.is_writable:
            theirs = self._record_in_share(key)
            if not theirs or self._share.lacks(_object_path(theirs.object)):
                self._send(self._local(key))

    def log_traffic(self) -> None:
        """What the share has given and got since the last call."""
        if self._damaged:
            files, example = counted(len(self._damaged), "damaged file"), min(self._damaged)
            log.warning("%s holds %s, such as %s", VARIABLE, files, example)
        if self._traffic:
            log.info("shared cache: %s", ", ".join(f"{n:,} {w}" for w, n in self._traffic.items()))
        self._damaged.clear()
        self._traffic.clear()

    def _local(self, key: str) -> _Record | None:
        record = _checked(read_record(self._folder / _record_path(key)), key)
        return record if record and (not record.object or self._has(record.object)) else None

    def _has(self, name: str) -> bool:
        if name not in self._intact and fingerprint(self._folder / _object_path(name)) == name:
            self._intact.add(name)
        return name in self._intact

    def _keep(self, record: _Record) -> None:
        write_atomically(self._folder / _record_path(record.key), _as_bytes(record))

    def _record_in_share(self, key: str) -> _Record | None:
        content = self._share.read(_record_path(key)) if self._share else b""
        record = _checked(unsealed(content), key)
        if content and not record:
            self._damaged.add(_record_path(key))
        return record

    def _fetched(self, key: str) -> _Record | None:
        if not (self._share and (record := self._record_in_share(key))):
            return None
        if not self._has(record.object):
            code = self._share.read(_object_path(record.object))
            if digest(code) != record.object:
                if code:
                    self._damaged.add(_object_path(record.object))
                return None
            self.put_object(code)
        self._keep(record)
        self._traffic["fetched"] += 1
        return record

    def _send(self, record: _Record | None) -> None:
        """A failure stays here, since its message may hold this machine's paths."""
        if not (self._share and self._share.is_writable and record and record.object):
            return
        if record.object not in self._shared:
            path = _object_path(record.object)
            code = read_bytes(self._folder / path)
            if self._share.read(path) != code and not self._share.write(path, code):
                return
            self._shared.add(record.object)
        if self._share.write(_record_path(record.key), _as_bytes(record)):
            self._traffic["added"] += 1


def _checked(data: object, key: str) -> _Record | None:
    try:
        record = msgspec.convert(data, _Record)
    except msgspec.ValidationError:
        return None
    return record if record.key == key else None


def _as_bytes(record: _Record) -> bytes:
    return sealed(msgspec.to_builtins(record))


def _mark_as_used(*files: Path | None) -> None:
    """Pruning goes by these times."""
    with contextlib.suppress(OSError):
        for file in filter(None, files):
            os.utime(file)


def _record_path(key: str) -> str:
    return f"results/{key[:2]}/{key}"


def _object_path(name: str) -> str:
    return f"objects/{name[:2]}/{name}.o"
