"""Read folders of CK's instance library."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from ck_gen.model import Found
from ck_gen.parse.precompiled import UnitReader
from ck_gen.parse.session import Session
from ck_gen.parse.units import plan


def read_library(session: Session, folders: Sequence[str]) -> list[Found]:
    """Every instance that these folders register, and those they register for other GPUs."""
    tree = session.tree
    folder_of: dict[str, str] = {}
    flags_of: dict[str, tuple[str, ...]] = {}
    session.depend_on(tree.library)
    for folder in folders:
        for directory, _, _ in os.walk(tree.library / folder):
            session.depend_on(Path(directory))
        session.depend_on(tree.library / folder / "CMakeLists.txt")
        sources = tree.sources(folder, session.gpu)
        folder_of |= dict.fromkeys(map(str, sources), folder)
        flags_of |= {str(file): flags for file, flags in tree.source_llvm_options(folder).items()}
    units = plan(session, map(Path, folder_of))

    found = []
    for result in UnitReader(session).read(units):
        for row in session.found(result):
            source = row.origin.registered_at.file
            folder = folder_of.get(source) or Path(source).relative_to(tree.library).parts[0]
            origin = attrs.evolve(row.origin, folder=folder, flags=flags_of.get(source, ()))
            found.append(Found(row.instance, origin, row.rejection))
    return found
