"""`trace` on a million kernel launches, a fifth of them with CK's long names."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, ck_gen
from ck_gen.trace.demangle import demangled
from tools.support.paths import ROOT
from tools.support.traces import write_chrome, write_rocprof


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    names = list(
        map(demangled, json.loads((ROOT / "fixtures/kernel_names.json").read_text()).values())
    )
    names += [f"triton_poi_fused_add_mul_{number}" for number in range(4 * len(names))]
    ck_gen("list", "--ck", pinned)  # parsing has its own benchmark
    for kind, write in (("PyTorch", write_chrome), ("rocprof", write_rocprof)):
        launches = ([(name, 7)] for name in itertools.islice(itertools.cycle(names), 1_000_000))
        file = write(scratch / "trace", launches)
        usage = ck_gen("trace", "--ck", pinned, file)
        label = f"trace, {kind}, {file.stat().st_size / 1e9:.1f} GB ({usage.seconds:.1f} s)"
        yield Figure(label, usage.seconds / compile_seconds, "compiles", at_most=1)
        yield Figure(f"trace, {kind}, peak memory", usage.gigabytes, "GB", at_most=1)
        file.unlink()
