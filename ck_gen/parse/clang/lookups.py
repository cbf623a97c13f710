"""The places where a new file would change what a source includes."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ck_gen.io.digests import fingerprint

_LOOKUP = re.compile(rb'(?:#\s*include|__has_include)\s*\(?\s*[<"]([^>"\n\0]+)[>"]')


def candidates(own_files: Iterable[str], arguments: Sequence[str]) -> dict[str, str]:
    """The fingerprint, mostly "absent", of each path that an include of these files may try."""
    folders = [argument[2:] for argument in arguments if argument.startswith("-I")]
    paths = {
        os.path.normpath(Path(folder, os.fsdecode(name)))
        for file in own_files
        for name in _LOOKUP.findall(Path(file).read_bytes())
        for folder in (str(Path(file).parent), *folders)
    }
    return {path: fingerprint(path) for path in paths}
