"""Digests of content, by which every cache knows that something has changed."""

import functools
import hashlib
import json
import os
from pathlib import Path

from ck_gen.io.paths import StrPath


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of(data: object) -> str:
    """The digest of plain data. Paths count as their text."""
    return digest(json.dumps(data, sort_keys=True, default=os.fspath).encode())


def fingerprint(path: StrPath) -> str:
    """The digest of a file's content or of the names in a folder; empty if there is neither."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123  (pathlib would double the time)
            return digest(file.read())
    except IsADirectoryError:
        return digest_of(sorted(child.name for child in Path(path).iterdir()))
    except OSError:
        return ""


@functools.cache
def code_digest(*roots: Path) -> str:
    """The version of our own files and folders, so that no cached result outlives their edit."""
    paths = sorted(path for root in roots for path in (root, *root.rglob("*")))
    sources = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
    return digest_of([fingerprint(source) for source in sources])
