"""The one writer of generated folders."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck.tree import CkTree
from ck_gen.errors import CkGenError, Location
from ck_gen.io.digests import digest, fingerprint
from ck_gen.io.files import as_bytes, lock_folder, report_os_errors, write_atomically
from ck_gen.io.inputs import path_key
from ck_gen.io.paths import resolved

LEDGER = ".ck-gen-files"
"""Lists the files that ck-gen wrote in a folder: the only ones that it may replace or remove."""
# The files of `tune --build-driver`, and those that `compile` adds to a library.
_OF_A_DRIVER = re.compile(r"programs/.*|plan\.json|list_gpus")
_ARCHIVE = re.compile(r"lib\w+(_instances\.a|_launcher\.so)")
_OF_COMPILE = re.compile(rf"{_ARCHIVE.pattern}|report\.json")


class Written(NamedTuple):
    """What a run did to a folder. Names are relative to it."""

    folder: Path
    files: list[str]
    changed: list[str]
    removed: list[str]
    inputs: Mapping[str, str]
    """What it was generated from."""
    outputs: Mapping[str, str]

    @property
    def fingerprints(self) -> dict[str, str]:
        return {**self.inputs, **self.outputs}

    def __str__(self) -> str:
        removed = f", removed {len(self.removed):,}" if self.removed else ""
        return f"{self.folder}: wrote {len(self.changed):,} of {len(self.files):,} files{removed}"


def require_output_folder(tree: CkTree, output: Path) -> None:
    if resolved(output).is_relative_to(tree.root):
        raise CkGenError("ck-gen never writes inside the CK tree", Location(str(output)))
    if output.exists() and not output.is_dir():
        raise CkGenError("the output must be a folder", Location(str(output)))


def write_folder(
    folder: Path,
    contents: Mapping[str, str | bytes],
    inputs: Mapping[str, str],
    ledger: str = LEDGER,
) -> Written:
    """Make a folder hold these files, written in order, and touch only those that differ.

    What the same command wrote before is removed. What another command wrote stays.
    """
    encoded = {name: as_bytes(content) for name, content in contents.items()}
    digests = {name: digest(content) for name, content in encoded.items()}
    with lock_folder(folder), report_os_errors(folder, "write to this folder"):
        owned = _read_ledger(folder / ledger)
        changed = [name for name in digests if fingerprint(folder / name) != digests[name]]
        for name in changed:
            if name not in owned and os.path.lexists(folder / name):
                message = "ck-gen didn't write this file and won't replace it; move it away"
                raise CkGenError(message, Location(str(folder / name)))
        writers = set(map(_writer_of, digests))
        of_others = {name for name in owned if _writer_of(name) not in writers}
        removed = sorted(owned - digests.keys() - of_others)
        if "generate" in writers and (changed or removed):
            _require_no_archive(folder, of_others)
        # A run may end before it has written a new file, whose name a user may then take. So
        # until the end, the ledger claims a new file only with the content that it is to get.
        promised = {f"{name}\t{digests[name]}" for name in digests.keys() - owned}
        _write_ledger(folder / ledger, owned | promised)
        for name in changed:
            write_atomically(folder / name, encoded[name], scratch=folder)
        for name in removed:
            _remove(folder, Path(name))
        _write_ledger(folder / ledger, of_others.union(digests))
        root = path_key(folder)
        outputs = {f"{root}/{name}": digests[name] for name in digests}
        outputs[f"{root}/{ledger}"] = fingerprint(folder / ledger)
    return Written(folder, list(digests), changed, removed, inputs, outputs)


def _writer_of(name: str) -> str:
    if _OF_A_DRIVER.fullmatch(name):
        return "tune"
    return "compile" if _OF_COMPILE.fullmatch(name) else "generate"


def _require_no_archive(folder: Path, names: set[str]) -> None:
    for name in sorted(filter(_ARCHIVE.fullmatch, names)):
        if (folder / name).exists():
            message = "these sources would no longer match this library; compile, or remove it"
            raise CkGenError(message, Location(str(folder / name)))


def _read_ledger(ledger: Path) -> set[str]:
    """Names that lead out of the folder are ignored, so that nothing outside is ever removed."""
    if not ledger.exists():
        return set()
    lines = (line.partition("\t") for line in ledger.read_text(errors="replace").splitlines())
    names = [
        name
        for name, _, promised in lines
        if not promised or fingerprint(ledger.parent / name) == promised
    ]
    root = resolved(ledger.parent)
    folders = {Path(name).parent for name in names}
    inside = {folder for folder in folders if resolved(root / folder).is_relative_to(root)}
    return {name for name in names if name and Path(name).parent in inside}


def _write_ledger(ledger: Path, names: set[str]) -> None:
    content = "".join(f"{name}\n" for name in sorted(names)).encode()
    if fingerprint(ledger) != digest(content):
        write_atomically(ledger, content)


def _remove(folder: Path, name: Path) -> None:
    (folder / name).unlink(missing_ok=True)
    # The subfolders that are now empty go too. `rmdir` fails at the first that isn't.
    with contextlib.suppress(OSError):
        for parent in name.parents[:-1]:
            (folder / parent).rmdir()
