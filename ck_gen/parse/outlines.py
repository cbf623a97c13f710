"""Read what single headers of CK declare."""

import re
from typing import Any

from ck_gen.errors import CkGenError, Location
from ck_gen.model import Operation
from ck_gen.parse.requests import Task
from ck_gen.parse.session import Session

_TOP_HEADER = "include/ck/ck.hpp"
_GPU_MACRO = re.compile(r"__gfx\w+__")


def read_declarations(session: Session, header: str) -> list[Operation]:
    """The device operations that a header declares."""
    return [Operation.from_json(data) for data in _outline(session, "declarations", header)]


def read_names(session: Session, header: str) -> set[str]:
    """The names in the namespace `ck` once a header is included."""
    return set(_outline(session, "names", header))


def read_grids(session: Session, header: str) -> Any:
    """The grid-level `templates` that a header brings in, and CK's names for built-in `types`."""
    return _outline(session, "grids", header)


def read_device_macros(session: Session) -> list[str]:
    """The macros by which CK knows this GPU and its generation in the device pass."""
    top = session.inputs.read(session.tree.root / _TOP_HEADER).decode(errors="replace")
    known = sorted({session.gpu.macro, *_GPU_MACRO.findall(top)})
    tests = "".join(f"#ifdef {macro}\nint has{macro};\n#endif\n" for macro in known)
    text = f'#define {session.gpu.macro} 1\n#include "ck/ck.hpp"\nnamespace ck {{\n{tests}}}\n'
    main = session.folder / "device_macros.cpp"
    names = session.answer(session.job("names", main, session.arguments(), text=text))
    return [macro for macro in known if f"has{macro}" in names]


def _outline(session: Session, task: Task, header: str) -> Any:
    file = session.tree.header(header)
    if file is None:
        raise CkGenError(f"this CK tree has no header {header}", Location(str(session.tree.root)))
    arguments = session.arguments(["-includeck/ck.hpp"])
    return session.answer(session.job(task, file, arguments))
