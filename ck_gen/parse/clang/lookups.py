"""The places where a new file would change what a source includes."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ck_gen.io.digests import fingerprint

_LOOKUP = re.compile(rb'(?:#\s*include|__has_include)\s*\(?\s*[<"]([^>"\n\0]+)[>"]')


def candidates(own_files: Iterable[str], arguments: Sequence[str]) -> dict[str, str]:
    """The fingerprint of each path that an include of these files may try. Most don't exist."""
    folders = [argument.removeprefix("-I") for argument in arguments if argument.startswith("-I")]
    paths = set()
    for file in map(Path, own_files):
        for name in _LOOKUP.findall(file.read_bytes()):
            for folder in (str(file.parent), *folders):
                paths.add(os.path.normpath(Path(folder, os.fsdecode(name))))
    return {path: fingerprint(path) for path in paths}
