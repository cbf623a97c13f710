"""`generate`, which skips the whole run if nothing has changed since the last one."""

import os
from typing import Any

import ck_gen
from ck_gen.commands.selection import Selection, load_each
from ck_gen.io.inputs import Inputs, path_key
from ck_gen.io.stamp import Stamp


def generate_if_stale(selections: list[Selection], folder: str, **options: Any) -> str:
    """Write the library, and return what to tell the user."""
    stamp = Stamp(["generate", selections, folder, options])
    if summary := stamp.summary_if_current():
        return f"{summary}\n{folder} is up to date"
    from ck_gen.catalog.checks import unrunnable_warning

    selection = selections[0]
    catalogs, tuned = load_each(selections)
    # Warnings are part of the summary, so that a run with nothing to do repeats them.
    warnings = [f"warning: {text}" for text in map(unrunnable_warning, catalogs) if text]
    summary = "\n".join([*warnings, *(catalog.summary() for catalog in catalogs)])
    written = ck_gen.generate(catalogs, folder, ck=selection.ck, tuned=tuned, **options)
    ck = selection.ck or os.environ.get("CK_DIR", ".")
    named = [folder, ck, *selection.sources, *selection.include_dirs, *selection.other_files]
    choices = Inputs()
    choices.add("env:CK_DIR", *(f"link:{path_key(path)}" for path in named))
    if selection.compiler:
        choices.add("env:PATH")
    stamp.record(summary, choices.account | written.fingerprints)
    return f"{summary}\n{written}"
