"""`check` against compiling, and a repeated `compile`."""

import time
from collections.abc import Iterator
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure
from tools.support.toolchain import HIPCC, small_instance


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    typed = ck_gen.load(ck=pinned).keep(lambda entry: entry.family)
    start = time.perf_counter()
    ck_gen.check(typed)
    each = (time.perf_counter() - start) / len(typed)
    label = f"checking one instance ({each * 1e6:.0f} us)"
    yield Figure(label, compile_seconds / each, "times faster", at_least=10_000)

    one = typed.select(ids=small_instance(typed, "universal_gemm").id)
    ck_gen.compile_instances(one, compiler=HIPCC, device_only=True)
    start = time.perf_counter()
    again = ck_gen.compile_instances(one, compiler=HIPCC, device_only=True)
    label = f"a repeated compile ({time.perf_counter() - start:.1f} s)"
    yield Figure(label, again.compiled, "compiled", at_most=0)
