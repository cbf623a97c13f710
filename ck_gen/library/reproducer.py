"""`repro`: one instance as a program of its own."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.emit.driver import callable_kernel, reproducer_source
from ck_gen.emit.sizes import driver_argument, shape_for
from ck_gen.errors import CkGenError, Location
from ck_gen.io.files import as_bytes, read_bytes, write_atomically
from ck_gen.io.paths import StrPath
from ck_gen.library.planning import plan_library


def reproducer(
    catalog: Catalog,
    id: str,
    size: str | Mapping[str, int] = "",
    *,
    ck: StrPath | None = None,
    file_name: str = "repro.cpp",
    epilogue_state: Sequence[float] = (),
) -> str:
    """C++ that runs one problem against a plain reference and times it.

    It has no guard, so it can show what CK's own check lets through.
    """
    plan = plan_library(catalog.select(ids=catalog[id].id), ck)
    (entry,) = plan.whole
    shape = shape_for(callable_kernel(entry), size)
    problem = driver_argument(shape, epilogue_state=epilogue_state)
    return reproducer_source(plan, entry, problem, file_name)


def save_reproducer(text: str, file: Path) -> None:
    """It replaces only an earlier reproducer, which has the same first line."""
    content = as_bytes(text)
    earlier = read_bytes(file) if file.is_file() else b""
    if earlier and earlier.splitlines()[0] != content.splitlines()[0]:
        raise CkGenError("is not a reproducer, so repro won't replace it", Location(str(file)))
    write_atomically(file, content)
