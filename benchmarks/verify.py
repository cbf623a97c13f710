"""Emulating an instance's default problems, against compiling it, and a row at its true size."""

import sys
from collections.abc import Iterator
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure, measure
from ck_gen.emulator.architectures import ARCHITECTURES
from tools.support.toolchain import HIPCC


def emulating(arch: str) -> Figure:
    """The first choice for a large f16 GEMM, against the time that `compile` takes for it."""
    library = ck_gen.load(arch=arch, folders=["gemm_universal"])
    (ranked,) = ck_gen.rank(library, [ck_gen.GemmShape(4096, 4096, 4096, dtype="f16")], 1)
    catalog = library.select(ids=ranked.candidates[0].id)
    (result,) = ck_gen.verify(catalog, device="cpu", compiler=HIPCC).results
    if result.status != "right":
        raise SystemExit(result.cause)
    (compiled,) = ck_gen.compile_instances(catalog, compiler=HIPCC, device_only=True).results
    times = f"{result.seconds} s against {compiled.seconds} s"
    label = f"{arch}: linking and emulating {len(result.right)} problems ({times})"
    return Figure(label, result.seconds / compiled.seconds, "of its compile", at_most=1 / 10)


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    yield from map(emulating, ARCHITECTURES)

    shapes = [ck_gen.GemmShape(32768, 128256, 4096, dtype="bf16", layout="rcr")]
    catalog = ck_gen.load(ck=pinned, shapes=shapes)
    (table := scratch / "tuned.csv").write_text(
        ck_gen.tuned_csv(catalog, ck_gen.rank(catalog, shapes))
    )
    options = "--tuned", table, "--lean", "--ck", pinned, "--compiler", HIPCC, "--device=cpu"
    _, usage = (measure(sys.executable, "-m", "ck_gen", "verify", *options) for _ in range(2))
    yield Figure("verifying 32768x128256x4096, once it is compiled", usage.seconds, "s", at_most=60)
    yield Figure("its memory", usage.gigabytes, "GB", at_most=2)
