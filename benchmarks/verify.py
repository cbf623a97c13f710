"""Emulating an instance's default problems, against compiling it, and a row at its true size."""

import sys
from collections.abc import Iterator
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure, measure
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

    shapes = [ck_gen.GemmShape(32768, 128256, 4096, dtype="bf16", layout="rcr")]
    catalog = ck_gen.load(ck=pinned, shapes=shapes)
    (table := scratch / "tuned.csv").write_text(
        ck_gen.tuned_csv(catalog, ck_gen.rank(catalog, shapes))
    )
    options = "--tuned", table, "--lean", "--ck", pinned, "--compiler", HIPCC, "--device=cpu"
    _, usage = (measure(sys.executable, "-m", "ck_gen", "verify", *options) for _ in range(2))
    yield Figure("verifying 32768x128256x4096, once it is compiled", usage.seconds, "s", at_most=60)
    yield Figure("its memory", usage.gigabytes, "GB", at_most=2)
