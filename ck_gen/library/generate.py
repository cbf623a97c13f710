"""`generate`: write catalogs as a C++ library."""

from pathlib import Path

from ck_gen.emit.library import MANIFEST, library_files
from ck_gen.emit.library_plan import DEFAULT_NAME
from ck_gen.emit.patches.report import report_patches
from ck_gen.emit.writer import Written, require_output_folder, write_folder
from ck_gen.io.paths import StrPath
from ck_gen.library.planning import Catalogs, Tables, plan_library


def generate(
    catalog: Catalogs,
    output: StrPath,
    *,
    ck: StrPath | None = None,
    dep_target: str = MANIFEST,
    tuned: Tables = None,
    lean: bool = False,
    name: str = DEFAULT_NAME,
    drop_in: bool = False,
) -> Written:
    """Write the library into `output`, for the tree `ck` or the one the catalog was read from.

    Several catalogs, one for each GPU, give one library for all of them.
    With `tuned`, it gets a dispatch function over the rows whose instances are in the catalog.
    With `lean`, instances have only the kernels for their shapes and tuned rows.
    With `drop_in`, it defines the functions that CK's own factories call.
    """
    plan = plan_library(catalog, ck, tuned, name, lean=lean, drop_in=drop_in)
    require_output_folder(plan.tree, Path(output))
    report_patches(plan.tree, plan.whole)
    return write_folder(Path(output), library_files(plan, dep_target), plan.inputs.states)
