"""Read folders of CK's instance library."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from ck_gen.ck.ck_build import library_sources
from ck_gen.errors import counted
from ck_gen.model import Found, Instance
from ck_gen.parse.session import Session
from ck_gen.parse.unit_reader import UnitReader
from ck_gen.parse.units import plan

log = logging.getLogger(__name__)


def read_library(session: Session, folders: Sequence[str]) -> list[Found]:
    """Every instance that these folders register, and those they register for other GPUs."""
    tree = session.tree
    session.inputs.add_paths(tree.library)
    sources = library_sources(tree, session.gpu, folders, session.inputs)
    to_read = sources.to_read
    folder_of = {str(file): file.relative_to(tree.library).parts[0] for file in to_read}
    flags_of = {str(file): tuple(options.llvm) for file, options in to_read.items()}

    found = []
    reader = UnitReader(session, abandoned=sources.abandoned)
    for result in reader.read(plan(session, to_read)):
        for row in session.found(result):
            source = row.origin.registered_at.file
            folder = folder_of.get(source) or Path(source).relative_to(tree.library).parts[0]
            origin = attrs.evolve(row.origin, folder=folder, flags=flags_of.get(source, ()))
            found.append(Found(row.instance, origin, row.rejection))
    unread = {
        "that CK builds only for other GPUs": sources.for_other_gpus,
        "with errors, which CK's build leaves out": reader.skipped,
    }
    if counts := [f"{counted(len(own), 'source')} {why}" for why, own in unread.items() if own]:
        log.info("not read: %s", "; ".join(counts))
    return found


class ExportedFunction(NamedTuple):
    """One of CK's `add_device_..._instances`, which its factories call."""

    name: str
    interface: str
    includes: list[str]
    rows: list[tuple[Instance, dict[str, bool]]]
    """Each instance, and whether it is registered on a device of some name."""
    calls: list[tuple[str, str]]
    """The names and interfaces of the functions of other sources that it hands its list to."""


def read_exported(session: Session, folders: Sequence[str]) -> list[ExportedFunction]:
    sources = library_sources(session.tree, session.gpu, folders, session.inputs)
    reader = UnitReader(session, "exported", abandoned=sources.abandoned)
    functions = []
    for result in reader.read(plan(session, sources.to_read)):
        for data in result:
            rows = [
                (row.instance, {device: flags[place] for device, flags in data["reached"].items()})
                for place, row in enumerate(session.found(data["rows"]))
            ]
            calls = [(name, interface) for name, interface in data["calls"]]
            functions.append(
                ExportedFunction(data["name"], data["interface"], data["includes"], rows, calls)
            )
    return functions
