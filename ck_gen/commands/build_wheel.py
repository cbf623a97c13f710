"""`inductor`, whose selection applies to the rows of CK's tables unless it names instances."""

from collections.abc import Sequence
from pathlib import Path

import ck_gen
from ck_gen.commands.selection import Selection, load_each
from ck_gen.errors import UsageError
from ck_gen.workload import DEFAULT_MAX_SPLIT_K


def wheel_for(selections: Sequence[Selection], folder: str, pool: str, *, derived: bool) -> Path:
    """There is one selection for each GPU, and they differ in nothing else."""
    selection = selections[0]
    if selection.max_split_k != DEFAULT_MAX_SPLIT_K:
        raise UsageError("the wheel's ops never split K, so --max-split-k has no use here")
    shapes = selection.read_shapes()
    report = ck_gen.CompileReport.read(selection.report) if selection.report else None
    arch = [each.arch for each in selections if each.arch]
    catalogs = tables = None
    if (
        selection.sources
        or selection.folders
        or selection.all_folders
        or selection.ids
        or selection.tuned
    ):
        catalogs, tables = load_each([each._replace(shapes=(), report=None) for each in selections])
        arch = arch or [catalogs[0].gpu.name]
        if tables:
            tables = [table.within(own) for table, own in zip(tables, catalogs, strict=True)]
    families = [f"family={','.join(selection.family)}"] if selection.family else []
    return ck_gen.build_inductor_wheel(
        folder,
        ck=selection.ck,
        arch=arch,
        pool=pool,
        derived=derived,
        report=report,
        keep_spilling=selection.keep_spilling,
        shapes=shapes or None,
        top=selection.top,
        compute_units=selection.compute_units,
        allow_unserved=selection.allow_unserved,
        where=[*selection.conditions(), *families],
        instances=catalogs,
        tuned=tables,
    )
