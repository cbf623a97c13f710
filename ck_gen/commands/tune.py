"""`tune`, whose two halves may run on two machines."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.tree import find_tree
from ck_gen.commands.selection import Selection
from ck_gen.compile.builder import Builder, BuildOptions, OnEstimate
from ck_gen.compile.compiler import find_compiler
from ck_gen.emit.writer import require_output_folder
from ck_gen.errors import CkGenError, Location, UsageError
from ck_gen.io.files import as_bytes, lock_folder, write_atomically
from ck_gen.io.paths import StrPath
from ck_gen.library.planning import plan_library
from ck_gen.problems.shape import Shape, merged
from ck_gen.report.shape_tables import tuned_text
from ck_gen.run.helpers import gpu_lister
from ck_gen.run.tuning import Tuner, require_gpu
from ck_gen.run.tuning_plan import plan_tuning, write_driver
from ck_gen.tuning import DEFAULT_TOP
from ck_gen.tuning.ranking import rank, require_served
from ck_gen.tuning.table_update import rows_of_table, updated


def tune(
    catalog: Catalog | None = None,
    shapes: Iterable[Shape] = (),
    output: StrPath | None = None,
    *,
    driver: StrPath | None = None,
    top: int = DEFAULT_TOP,
    compute_units: int | None = None,
    max_split_k: int | None = None,
    allow_unserved: bool = False,
    ck: StrPath | None = None,
    compiler: StrPath | None = None,
    jobs: int | None = None,
    timeout: float = 1800,
    cluster: str | None = None,
    on_estimate: OnEstimate = None,
) -> None:
    """Time the candidates for `shapes` on a GPU, and put the winners in the table `output`.

    Without `output`, only build the folder `driver`. Without a catalog, only run that folder.
    """
    if [catalog is not None, bool(output), bool(driver)].count(True) < 2:
        raise UsageError("tune needs two of a catalog, an output and a driver")
    if output and Path(output).is_dir():
        raise CkGenError("the table must be a file", Location(os.fspath(output)))
    if output:
        rows_of_table(Path(output))  # refuse a wrong file before the hours of work
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as scratch:
        folder = Path(driver or scratch)
        if catalog is not None:
            if not (shapes := merged(shapes)):
                raise UsageError("tune needs a shape")
            require_output_folder(find_tree(ck or catalog.context.tree), folder)
            if output:
                tool = find_compiler(compiler or catalog.context.compiler)
                found = require_gpu(gpu_lister(tool, catalog.gpu), catalog.gpu.name)
                compute_units = compute_units or found or None
            ranking = rank(
                catalog, shapes, top, compute_units=compute_units, max_split_k=max_split_k
            )
            require_served(ranking, allow_unserved=allow_unserved)
            planned = plan_tuning(catalog, ranking, max_split_k)
            entries = tuple({program.entry: None for program in planned.programs})
            plan = plan_library(attrs.evolve(catalog, entries=entries), ck)
            options = BuildOptions(compiler, jobs, timeout, cluster, on_estimate)
            write_driver(planned, Builder(plan, options), folder)

        if output:
            tuner = Tuner(folder, timeout)
            rows = tuner.winners(allow_unserved=allow_unserved)
            table = Path(output)
            with lock_folder(table.parent):  # another card may finish at the same time
                write_atomically(table, as_bytes(tuned_text(updated(table, rows))))
            tuner.forget()


def tune_selection(
    selection: Selection,
    table: str | None,
    build_driver: str | None,
    driver: str | None,
    **options: Any,
) -> str:
    """Returns what to tell the user."""
    if bool(table) == bool(build_driver) or (build_driver and driver):
        raise UsageError("give either -o TABLE or --build-driver DIR")
    if bool(selection.files.shape_files) == bool(driver):
        raise UsageError("give either --shapes FILE or --driver DIR")
    if driver:
        tune(None, (), table, driver=driver, **selection.ranking._asdict(), **options)
    else:
        catalog, shapes, *_ = selection.load_unranked()
        options |= selection.ranking._asdict()
        tune(catalog, shapes, table, driver=build_driver, ck=selection.sources.ck, **options)
    if table:
        return f"wrote {table}"
    return f"where the GPU is, run: ck-gen tune --driver {build_driver} -o tuned.csv"
