"""Find the folders that a program needs beside a drop-in library's, or else its link fails."""

import re
from collections.abc import Collection
from pathlib import Path

from ck_gen.ck.tree import CkTree
from ck_gen.io.files import read_bytes

_FACTORIES = "library/include/ck/library/tensor_operation_instance/gpu"
_CALL = re.compile(rb"(?<!void )\b(add_device_\w+)\(\s*op_ptrs")
_DEFINITION = re.compile(rb"\bvoid\s+(add_device_\w+)\s*\(")


def other_folders(
    tree: CkTree, defined: set[str], folders: Collection[str]
) -> dict[str, list[str]]:
    """By the header of a factory that calls a defined function, the folders of its other calls.

    Only the user's own template arguments decide which it calls, so this goes by the text.
    """
    called = {
        file.name: _names(_CALL, file) for file in sorted((tree.root / _FACTORIES).glob("*.hpp"))
    }
    lacking = {
        name: own - defined for name, own in called.items() if own & defined and own - defined
    }
    if not lacking:
        return {}
    folder_of = {
        function: folder
        for folder in tree.present_folders()
        if folder not in folders
        for source in (tree.library / folder).rglob("*.cpp")
        for function in _names(_DEFINITION, source)
    }
    return {
        header: others
        for header, functions in lacking.items()
        if (others := sorted({folder_of[name] for name in functions if name in folder_of}))
    }


def _names(pattern: re.Pattern[bytes], file: Path) -> set[str]:
    return {name.decode() for name in pattern.findall(read_bytes(file))}
