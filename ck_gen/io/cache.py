"""The cache folder, and records in it that are either whole or count as absent."""

import json
from pathlib import Path
from typing import Any

import platformdirs

from ck_gen.io.digests import digest
from ck_gen.io.files import write_atomically


def cache_dir() -> Path:
    return platformdirs.user_cache_path("ck-gen")


def write_record(path: Path, record: object) -> None:
    """Store plain data below a line with its checksum."""
    body = json.dumps(record, separators=(",", ":")).encode()
    write_atomically(path, digest(body).encode() + b"\n" + body)


def read_record(path: Path) -> Any:
    """What `write_record` stored, or None if it is absent or damaged."""
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(body) if checksum == digest(body).encode() else None
