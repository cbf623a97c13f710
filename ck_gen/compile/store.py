"""The cache of compilations: a record for each instance, which names a shared object file."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from ck_gen.compile.job import Outcome
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest, fingerprint
from ck_gen.io.files import write_atomically


class Built(NamedTuple):
    outcome: Outcome
    object_file: Path | None = None
    """It may hold other instances too."""
    suffix: str = ""
    """What ends the name of the instance's factory there."""


class Store:
    def __init__(self) -> None:
        self._folder = cache_dir() / "compiled"
        self._intact: set[str] = set()

    def get(self, key: str) -> Built | None:
        record = read_record(self._record_file(key))
        if not record or (record["object"] and not self._is_intact(record["object"])):
            return None
        outcome = msgspec.convert(record["outcome"], Outcome)
        file = self._object_file(record["object"]) if record["object"] else None
        return Built(outcome, file, record["suffix"])

    def put_object(self, code: bytes) -> Path | None:
        if not code:
            return None
        file = self._object_file(digest(code))
        write_atomically(file, code)
        return file

    def put(self, key: str, built: Built) -> None:
        if built.outcome.status != "unfinished":
            name = built.object_file.stem if built.object_file else ""
            record = {"outcome": built.outcome, "object": name, "suffix": built.suffix}
            write_record(self._record_file(key), msgspec.to_builtins(record))

    def _is_intact(self, name: str) -> bool:
        if name not in self._intact and fingerprint(self._object_file(name)) == name:
            self._intact.add(name)
        return name in self._intact

    def _record_file(self, key: str) -> Path:
        return self._folder / "results" / key[:2] / key

    def _object_file(self, name: str) -> Path:
        return self._folder / "objects" / name[:2] / f"{name}.o"
