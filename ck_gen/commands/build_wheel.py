"""`inductor`, whose selection applies to the rows of CK's tables unless it names instances."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ck_gen
from ck_gen.commands.input_files import InputFiles
from ck_gen.commands.selection import Selection, load_each
from ck_gen.errors import UsageError


def wheel_for(selections: Sequence[Selection], folder: str, **options: Any) -> Path:
    """There is one selection for each GPU, and they differ in nothing else."""
    sources, files, filters, ranking = selections[0]
    if (ranking.max_split_k or 1) > 1:
        raise UsageError("the wheel's ops never split K, so --max-split-k has no use here")
    if filters.always_derive:
        raise UsageError("for more tiles in the wheel, give it a spec or the table that tune wrote")
    if "+" in (filters.dtype or ""):
        raise UsageError("Inductor adds the bias and the scales itself, so give --dtype only types")
    shapes, report = filters.overriding(files.shapes), files.report

    arch = [each.sources.arch for each in selections if each.sources.arch]
    catalogs = tables = None
    if sources.are_named or filters.ids or files.tuned:
        # The shapes and the report are for the wheel's ops, some of which it has yet to derive.
        only_table = InputFiles(tuned=files.tuned)
        catalogs, tables = load_each([each._replace(files=only_table) for each in selections])
        arch = arch or [catalogs[0].gpu.name]
        if tables:
            tables = [table.within(own) for table, own in zip(tables, catalogs, strict=True)]

    families = [f"family={','.join(filters.family)}"] if filters.family else []
    return ck_gen.build_inductor_wheel(
        folder,
        ck=sources.ck,
        arch=arch,
        derived=not filters.no_derived,
        report=report,
        keep_spilling=filters.keep_spilling,
        shapes=shapes or None,
        top=ranking.top,
        compute_units=ranking.compute_units,
        max_instances=filters.max_instances,
        allow_unserved=ranking.allow_unserved,
        where=[*filters.conditions(), *families],
        instances=catalogs,
        tuned=tables,
        compiler=sources.compiler,
        **options,
    )
