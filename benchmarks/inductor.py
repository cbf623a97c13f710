"""Our `ck4inductor` beside CK's own: the time to list all ops, and the candidates."""

from collections.abc import Iterator
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure
from tools.support import wheels

_LIST_AND_NAME = """
import time
start = time.perf_counter()
from ck4inductor.batched_universal_gemm.gen_instances import gen_ops_library as batched
from ck4inductor.grouped_conv_fwd.gen_instances import gen_conv_ops_library as conv
from ck4inductor.universal_gemm.gen_instances import gen_ops_library as gemm
names = [op.name() for ops in (gemm, batched, conv) for op in ops()]
print(time.perf_counter() - start)
"""


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    ours = wheels.install(ck_gen.build_inductor_wheel(scratch, ck=pinned), scratch / "ours")
    sites = ours, wheels.cks_own(pinned, scratch / "ck")
    new, old = (
        min(float(wheels.python_with(s, "-c", _LIST_AND_NAME)) for _ in range(3)) for s in sites
    )
    label = f"import, list and name all ops ({new:.2f} s; CK's own {old:.2f} s)"
    yield Figure(label, old / new, "times faster", at_least=10)

    offered, before = map(wheels.candidates, sites)
    print(f"\n{'candidates':40}{'ck-gen':>8}{'CK':>11}")
    for case in sorted(offered):
        print(f"{case:40}{len(offered[case]):8}{len(before[case]):11}")
    print()
