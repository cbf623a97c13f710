"""Emulating an instance's default problems, against compiling it."""

from collections.abc import Iterator
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure
from tools.support.paths import SOURCES
from tools.support.toolchain import HIPCC


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    """The instance is the one whose compilation is the unit."""
    catalog = ck_gen.load(SOURCES / "universal_gemm.cpp", ck=pinned)
    (result,) = ck_gen.verify(catalog, device="cpu", compiler=HIPCC).results
    if result.status != "right":
        raise SystemExit(result.cause)
    label = f"linking and emulating {len(result.right)} problems ({result.seconds} s)"
    yield Figure(label, result.seconds / compile_seconds, "compiles", at_most=1 / 5)
