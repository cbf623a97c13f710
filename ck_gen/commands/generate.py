"""`generate`, which skips the whole run if nothing has changed since the last one."""

import logging
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ck_gen
from ck_gen.commands.input_files import InputFiles
from ck_gen.commands.selection import Selection, load_each
from ck_gen.errors import CkGenError, Location
from ck_gen.io.inputs import Dependencies, Inputs, changed_since, path_key
from ck_gen.io.stamp import Stamp

if TYPE_CHECKING:
    from ck_gen.emit.writer import Written

_MOST_ATTEMPTS = 3

log = logging.getLogger(__name__)


def generate_if_stale(selections: list[Selection], folder: str, **options: Any) -> str:
    """Write the library, and return what to tell the user."""
    files = selections[0].files
    stamp = Stamp(
        [
            "generate",
            [(s.sources, s.filters, s.ranking) for s in selections],
            files.names,
            folder,
            options,
        ]
    )
    has_pipe = not all(Path(file).is_file() for file in files.paths)  # its content is new each time
    if not has_pipe and (summary := stamp.summary_if_current()):
        return f"{summary}\n{folder} is up to date"

    # A file that is saved during the run is older than the output, so no build tool would notice.
    for _ in range(_MOST_ATTEMPTS):
        start = time.time_ns()
        summary, written = _generate(selections, folder, options)
        if not (changed := changed_since(start, written.inputs)):
            stamp.record(summary, _choices(selections[0], folder) | written.fingerprints)
            return f"{summary}\n{written}"
        log.info("%s has changed during the run, which starts again", changed)
        unread = InputFiles(*files.names)
        selections = [each._replace(files=unread) for each in selections]
    raise CkGenError("keeps changing while ck-gen reads it", Location(changed))


def _generate(
    selections: list[Selection], folder: str, options: dict[str, Any]
) -> "tuple[str, Written]":
    from ck_gen.catalog.checks import unrunnable_warning

    catalogs, tuned = load_each(selections)
    # Warnings are part of the summary, so that a run with nothing to do repeats them.
    warnings = [f"warning: {text}" for text in map(unrunnable_warning, catalogs) if text]
    summary = "\n".join([*warnings, *(catalog.summary() for catalog in catalogs)])
    return summary, ck_gen.generate(
        catalogs, folder, ck=selections[0].sources.ck, tuned=tuned, **options
    )


def _choices(selection: Selection, folder: str) -> Dependencies:
    """What decides which files the request names."""
    sources = selection.sources
    ck = sources.ck or os.environ.get("CK_DIR", ".")
    named = [folder, ck, *sources.paths, *sources.include_dirs, *selection.files.paths]
    choices = Inputs()
    choices.add("env:CK_DIR", *(f"link:{path_key(path)}" for path in named))
    if sources.compiler:
        choices.add("env:PATH")
    return choices.states
