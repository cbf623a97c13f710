"""Skip a whole run if nothing that it read or wrote has changed since the last one.

This module imports little, so that such a run costs no more than hashing those files.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import code_digest, digest_of, fingerprint
from ck_gen.io.paths import PACKAGE, TEMPLATES


class Stamp:
    """What the last run of one request read and wrote."""

    def __init__(self, request: object) -> None:
        settings = [os.environ.get(name) for name in ("CK_DIR", "CXX")]
        self._file = cache_dir() / "stamps" / digest_of([request, Path.cwd(), settings])
        self._version = code_digest(PACKAGE, TEMPLATES)

    def summary_if_current(self) -> str | None:
        record = read_record(self._file)
        if not record or record["version"] != self._version:
            return None
        if any(os.path.realpath(link) != target for link, target in record["links"].items()):
            return None
        if any(fingerprint(path) != known for path, known in record["files"].items()):
            return None
        return str(record["summary"])

    def record(self, summary: str, fingerprints: Mapping[str, str], named: list[str]) -> None:
        """`named` holds the paths that the user gave, whose links may come to lead elsewhere."""
        links = {path: os.path.realpath(path) for path in named}
        write_record(
            self._file,
            {"version": self._version, "summary": summary, "files": fingerprints, "links": links},
        )
