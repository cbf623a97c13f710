"""Skip a whole run if nothing that it read or wrote has changed since the last one.

This module imports little, so that such a run costs no more than hashing those files.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from ck_gen import files


class Stamp:
    def __init__(self, request: object) -> None:
        settings = [os.environ.get(name) for name in ("CK_DIR", "CXX")]
        name = files.digest_of([request, Path.cwd(), settings])
        self._file = files.cache_dir() / "stamps" / name
        self._version = files.code_digest(files.PACKAGE, files.TEMPLATES)

    def summary_if_current(self) -> str | None:
        record = files.read_record(self._file)
        if record and record["version"] == self._version and _still(record):
            return str(record["summary"])
        return None

    def record(self, summary: str, fingerprints: Mapping[str, str], named: list[str]) -> None:
        """`named` holds the paths that the user gave, whose links may come to lead elsewhere."""
        links = {path: os.path.realpath(path) for path in named}
        record = {"version": self._version, "summary": summary, "files": fingerprints}
        files.write_record(self._file, {**record, "links": links})


def _still(record: Mapping[str, Mapping[str, str]]) -> bool:
    same_places = all(os.path.realpath(path) == real for path, real in record["links"].items())
    return same_places and files.unchanged(record["files"])
