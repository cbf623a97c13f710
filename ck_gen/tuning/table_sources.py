"""Find the instances of a tuned table, which says where each came from."""

import logging
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

from ck_gen.catalog.catalog import Catalog, Context, collect, joined
from ck_gen.catalog.entry import DERIVED, Entry
from ck_gen.catalog.ids import instance_id, other_ids
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.errors import CkGenError, errors_at
from ck_gen.io.paths import absolute
from ck_gen.loading.binding import Declarations
from ck_gen.loading.compile_options import split_command
from ck_gen.loading.loader import is_cpp_source
from ck_gen.loading.needed_folders import folders_for
from ck_gen.loading.sources import Sources
from ck_gen.model import Origin
from ck_gen.parse.session import open_session
from ck_gen.problems.kinds import all_kinds
from ck_gen.problems.signature_text import parse_signature
from ck_gen.tuning.stored_instance import instance_cell, instance_in
from ck_gen.tuning.stored_table import StoredRow, StoredTable

log = logging.getLogger(__name__)


def origin_cells(entry: Entry, context: Context) -> dict[str, str]:
    """A row's `folder` in CK's library, and its `source` with the options to read that.

    An instance from a manifest may have both. One that no C++ spells out also gets `instance`.
    """
    origin = min(entry.origins, key=lambda origin: (bool(origin.source), origin.folder))
    cells = {"folder": origin.folder} if origin.folder else {}
    if origin.source:
        here = f"{Path.cwd()}/"
        folders = [f"-I{folder.removeprefix(here)}" for folder in context.include_dirs]
        defines = [f"-D{define}" for define in context.defines]
        path = origin.source.removeprefix(here)
        if not re.match(r"[\w/.]", path):  # a spreadsheet would take it for a formula
            path = f"./{path}"
        cells["source"] = shlex.join([path, *folders, *defines])
    if entry.typed and not origin.folder and not is_cpp_source(origin.source):
        cells["instance"] = instance_cell(entry.typed)
    return cells


def with_instances_of(table: StoredTable, sources: Sources, **options: Any) -> Catalog:
    """What `sources` have, and then what the table names, until it has all of the table's ids."""
    gpu = find_gpu(sources.arch)
    catalogs: list[Catalog] = []
    if sources.are_named:
        catalogs.append(_with_options_of(table, sources).load(**options))
        gpu = catalogs[0].gpu
    bare = sources._replace(paths=(), folders=(), all_folders=False, arch=gpu.name)

    own_rows = table.rows_for(gpu)
    with_ids = [*own_rows, *filter(None, map(StoredRow.for_parts, own_rows))]

    def lacking() -> list[StoredRow]:
        return [row for row in with_ids if not any(c.has_id(row.id) for c in catalogs)]

    def unplaced() -> list[StoredRow]:
        return [row for row in lacking() if not row.cells.text("source", "folder")]

    def read_folders(names: Iterable[str]) -> None:
        read = {name for catalog in catalogs for name in catalog.context.folders}
        if new := sorted(set(names).intersection(find_tree(sources.ck).present_folders()) - read):
            catalogs.append(bare._replace(folders=tuple(new)).load(**options))

    if folders := {row.cells.text("folder") for row in lacking()} - {""}:
        read_folders(folders)
    if written_out := [row for row in lacking() if row.cells.text("instance")]:
        catalogs.append(_written_out_in(written_out, table.path, bare))
    for row in {row.cells.text("source"): row for row in reversed(lacking())}.values():
        if text := row.cells.text("source"):
            with errors_at(row.cells.location):
                catalogs.append(_source_in(text, table.path, bare).load(**options))
    # A row of version 1 or 2 has no origin. Its type may tell, and else any folder may have it.
    for find_folders in (_default_folders, _folders_by_type, _all_folders):
        if not sources.paths and (rows := unplaced()):
            read_folders(find_folders(rows, sources))
    return joined(catalogs) if catalogs else bare.load(**options)


def _written_out_in(rows: Sequence[StoredRow], table: Path, bare: Sources) -> Catalog:
    gpu, tree, found = find_gpu(bare.arch), find_tree(bare.ck), []
    context = Context(tree=tree.root, compiler=bare.compiler)
    with open_session(tree, gpu, bare.compiler) as session:
        for row in {row.id: row for row in reversed(rows)}.values():
            with errors_at(row.cells.location):
                kernel = instance_in(row.cells.text("instance"))
                path, *options = split_command(row.cells.text("source")) or [""]
                base = _base_of(next(iter(kernel.includes), path), table) or Path()
                own = _with_options(bare, options, base)
                context = context.with_options(own.options)
                # The source isn't read, but a table that is written from this one still names it.
                source = str(absolute(base / path))
                origin = Origin(row.cells.location, source=source) if path else DERIVED
                each = Declarations(session, own.include_dirs).bind(kernel, origin, base)
                if not row.id.lower().endswith(
                    (instance_id(each.instance), *other_ids(each.instance))
                ):
                    raise CkGenError(f"the column instance no longer fits the id {row.id}")
                found.append(each)
    return collect(found, gpu, attrs.evolve(context, inputs=session.inputs.states))


def _with_options_of(table: StoredTable, sources: Sources) -> Sources:
    """A SOURCE that has moved still needs the options that its rows were made with."""
    names = {Path(path).name for path in sources.paths}
    for row in {row.cells.text("source"): row for row in table.rows}.values():
        with errors_at(row.cells.location):
            path, *options = split_command(row.cells.text("source")) or [""]
        if Path(path).name in names:
            sources = _with_options(sources, options, _base_of(path, table.path) or Path())
    return sources


def _source_in(text: str, table: Path, bare: Sources) -> Sources:
    path, *options = split_command(text)
    if (base := _base_of(path, table)) is None:
        raise CkGenError(f"its instance is from {path}, which is missing; name that as a SOURCE")
    return _with_options(bare._replace(paths=(str(base / path),)), options, base)


def _base_of(path: str, table: Path) -> Path | None:
    """The table may have moved with its source, or have been written into another folder."""
    folders = table.parent, Path(), *table.absolute().parents
    return next((folder for folder in folders if (folder / path).exists()), None)


def _with_options(sources: Sources, options: Sequence[str], base: Path) -> Sources:
    """The user's own options win."""
    folders = [str(base / option[2:]) for option in options if option.startswith("-I")]
    defines = [option[2:] for option in options if option.startswith("-D")]
    return sources._replace(
        include_dirs=(*sources.include_dirs, *folders), defines=(*defines, *sources.defines)
    )


def _default_folders(rows: Sequence[StoredRow], sources: Sources) -> list[str]:
    return find_tree(sources.ck).folders()


def _folders_by_type(rows: Sequence[StoredRow], sources: Sources) -> set[str]:
    implied = [kind.op for kind in all_kinds() if not kind.shape.needs_op_column]
    asked = [
        parse_signature(op, row.cells.text("dtype"), row.cells.text("layout"), row.gpu.fp8)
        for row in rows
        if row.cells.text("dtype")
        for op in ([row.cells.text("op").lower()] if row.cells.text("op") else implied)
    ]
    return folders_for(set(asked), rows[0].gpu)


def _all_folders(rows: Sequence[StoredRow], sources: Sources) -> list[str]:
    log.info("%s is in none of the usual folders, so all are read", rows[0].id)
    return find_tree(sources.ck).folders(everything=True)
