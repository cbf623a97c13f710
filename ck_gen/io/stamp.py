"""Skip a whole run if nothing that it read or wrote has changed since the last one.

This module imports little, so that such a run costs no more than hashing those files.
"""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from ck_gen.errors import CkGenError
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import code_digest, digest_of
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import PACKAGE, TEMPLATES


class Stamp:
    """What the last run of one request read and wrote."""

    def __init__(self, request: object) -> None:
        self._file = cache_dir() / "stamps" / digest_of([request, Path.cwd()])
        self._version = code_digest(PACKAGE, TEMPLATES)

    def summary_if_current(self) -> str | None:
        record = read_record(self._file)
        if not record or record["version"] != self._version:
            return None
        return str(record["summary"]) if Inputs().adopt_if_current(record["inputs"]) else None

    def record(self, summary: str, inputs: Mapping[str, str]) -> None:
        # Without a stamp the next run only takes longer, so a read-only cache is harmless.
        with contextlib.suppress(CkGenError):
            record = {"version": self._version, "summary": summary, "inputs": inputs}
            write_record(self._file, record)
