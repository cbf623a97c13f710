"""Deriving one instance, against compiling one."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure

_SIDES = (16, 48, 96, 128, 192, 256)


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    layouts, types = ("rcr", "crr", "NHWC"), ("bf16+bias", "f8/f8/bf16", "f32")
    ck_gen.derive(dtype="f16", layout="rcr", tile="64x64")  # this imports the families
    seconds = []
    for dtype, layout, m, n in itertools.product(types, layouts, _SIDES, _SIDES):
        start = time.perf_counter()
        ck_gen.derive(dtype=dtype, layout=layout, tile=(m, n), pipeline="v3")
        seconds.append(time.perf_counter() - start)
    for name, each in (("mean", sum(seconds) / len(seconds)), ("slowest", max(seconds))):
        label = f"deriving one instance, {name} ({each * 1e3:.1f} ms)"
        yield Figure(label, compile_seconds / each, "times faster", at_least=1000)
