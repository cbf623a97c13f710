"""Where the packaged CK headers are, and whether they compile."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_SECONDS_TO_COMPILE = 300


def library_path() -> str:
    return os.path.join(_PACKAGE, "library")


def _rocm_home() -> str:
    return os.environ.get("ROCM_HOME") or os.environ.get("ROCM_PATH") or "/opt/rocm"


def include_roots() -> list[str]:
    """The folders to pass to the compiler with `-I`, in order."""
    return [os.path.join(folder, "include") for folder in (_PACKAGE, library_path(), _rocm_home())]


def canonical_instances(ops: Iterable[Any]) -> list[Any]:
    """The ops in the order of their names, each only once."""
    by_name = {op.name(): op for op in ops}
    return [by_name[name] for name in sorted(by_name)]


def check_headers(
    headers: Iterable[str] = ("ck/ck.hpp", "ck/config.h", "ck_tile/core.hpp"),
    try_compile: bool = True,
) -> dict[str, Any]:
    """Say where each header is found, whether it compiles, and in `ok` whether all is well."""
    roots = include_roots()
    findings = {}
    for header in headers:
        root = next((r for r in roots if os.path.isfile(os.path.join(r, header))), None)
        compiled = _preprocesses(header) if root and try_compile else None
        findings[header] = {"resolved": bool(root), "found_in": root, "compiled": compiled}
    return {
        "ck_dir": _PACKAGE,
        "rocm_home": _rocm_home(),
        "include_roots": roots,
        "ok": all(f["resolved"] and f["compiled"] is not False for f in findings.values()),
        "headers": findings,
    }


def _preprocesses(header: str) -> bool | None:
    """Whether ROCm's compiler finds all that a header includes. None if there is no compiler."""
    import subprocess  # slow to import, and listing ops doesn't need it

    from ._data import gpu_facts

    places = (os.path.join(_rocm_home(), folder, "bin/clang++") for folder in ("llvm", "lib/llvm"))
    compiler = next((place for place in places if os.access(place, os.X_OK)), None)
    if not compiler:
        return None
    command = [
        *(compiler, "-x", "hip", "-std=c++20", "--cuda-host-only"),
        f"--offload-arch={gpu_facts()['name']}",
        *(f"-I{root}" for root in include_roots()),
        *("-include", header, "-E", os.devnull, "-o", os.devnull),
    ]
    try:
        subprocess.run(command, capture_output=True, timeout=_SECONDS_TO_COMPILE, check=True)
    except subprocess.SubprocessError:
        return False
    return True
