"""Find the instances of a tuned table, which says where each came from."""

import logging
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ck_gen.catalog.catalog import Catalog, Context
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.errors import CkGenError, errors_at
from ck_gen.families import all_families
from ck_gen.loading.compile_options import split_command
from ck_gen.loading.needed_folders import folders_for
from ck_gen.loading.sources import Sources
from ck_gen.problems.signature_text import parse_signature
from ck_gen.tuning.stored_table import StoredRow, StoredTable

log = logging.getLogger(__name__)


def origin_cells(entry: Entry, context: Context) -> dict[str, str]:
    """A row's `folder` in CK's library, or else its `source` with the options to read that."""
    origin = min(entry.origins, key=lambda origin: (bool(origin.source), origin.folder))
    if not origin.source:
        return {"folder": origin.folder}
    here = f"{Path.cwd()}/"
    folders = [f"-I{folder.removeprefix(here)}" for folder in context.include_dirs]
    defines = [f"-D{define}" for define in context.defines]
    path = origin.source.removeprefix(here)
    # A spreadsheet would take some first characters for a formula.
    return {
        "source": shlex.join(
            [path if re.match(r"[\w/.]", path) else f"./{path}", *folders, *defines]
        )
    }


def with_instances_of(table: StoredTable, sources: Sources, **options: Any) -> Catalog:
    """What `sources` have, and as far as they lack an instance of the table, what it names."""
    gpu = find_gpu(sources.arch)
    if sources.are_named:
        catalog = sources.load(**options)
        if not (rows := _lacking(table.rows_for(catalog.gpu), catalog)):
            return catalog
    else:
        rows = table.rows_for(gpu)
    sources = _with_origins(sources, rows, table.path)
    catalog = sources.load(**options)
    # A table of version 1 or 2 has no origins. Its types may tell, and else any folder may do.
    unplaced = [row for row in _lacking(rows, catalog) if not row.cells.text("source", "folder")]
    for find_folders in (_folders_by_type, _all_folders):
        if unplaced and not sources.paths:
            sources = sources.with_folders(find_folders(unplaced, sources))
            catalog = sources.load(**options)
            unplaced = _lacking(unplaced, catalog)
    return catalog


def _lacking(rows: Iterable[StoredRow], catalog: Catalog) -> list[StoredRow]:
    return [row for row in rows if not catalog.has_id(row.id)]


def _with_origins(sources: Sources, rows: Sequence[StoredRow], table: Path) -> Sources:
    own = {row.cells.text("source"): row for row in reversed(rows) if row.cells.text("source")}
    in_library = [row for row in rows if not row.cells.text("source")]
    folders = {row.cells.text("folder") for row in in_library} - {""}
    if folders or (in_library and not sources.are_named):
        sources = sources.with_folders(folders)
    for text, row in own.items():
        with errors_at(row.cells.location):
            sources = _with_source(sources, text, table)
    return sources


def _with_source(sources: Sources, text: str, table: Path) -> Sources:
    path, *options = split_command(text)
    # The table may have moved with its source, or have been written to another folder.
    base = next((each for each in (table.parent, Path()) if (each / path).exists()), None)
    if base is None:
        raise CkGenError(f"its instance is from {path}, which is missing; name that as a SOURCE")
    folders = [str(base / option[2:]) for option in options if option.startswith("-I")]
    defines = [option[2:] for option in options if option.startswith("-D")]
    return sources._replace(
        paths=(*sources.paths, str(base / path)),
        include_dirs=(*sources.include_dirs, *folders),
        defines=(*defines, *sources.defines),
    )


def _folders_by_type(rows: Sequence[StoredRow], sources: Sources) -> set[str]:
    asked = [
        parse_signature(family_op, row.cells.text("dtype"), row.cells.text("layout"), row.gpu.fp8)
        for row in rows
        if row.cells.text("dtype")
        for family_op in {family.op for family in all_families()}
    ]
    return folders_for(set(asked), rows[0].gpu)


def _all_folders(rows: Sequence[StoredRow], sources: Sources) -> list[str]:
    log.info("%s is in none of the usual folders, so all are read", rows[0].id)
    return find_tree(sources.ck).folders(everything=True)
