"""The cache folder, and records in it that are either whole or count as absent."""

import json
from pathlib import Path
from typing import Any

import platformdirs

from ck_gen.io.digests import digest
from ck_gen.io.files import write_atomically


def cache_dir() -> Path:
    return platformdirs.user_cache_path("ck-gen")


def sealed(record: object) -> bytes:
    """Plain data below a line with its checksum."""
    body = json.dumps(record, separators=(",", ":")).encode()
    return digest(body).encode() + b"\n" + body


def unsealed(content: bytes) -> Any:
    """What was `sealed`, or None if it is damaged."""
    checksum, _, body = content.partition(b"\n")
    return json.loads(body) if checksum == digest(body).encode() else None


def write_record(path: Path, record: object) -> None:
    write_atomically(path, sealed(record))


def read_record(path: Path) -> Any:
    """What `write_record` stored, or None if it is absent or damaged."""
    try:
        return unsealed(path.read_bytes())
    except OSError:
        return None
