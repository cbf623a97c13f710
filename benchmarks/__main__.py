"""Run the benchmarks that are named, or all. The exit status says whether each goal holds."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure, measure
from ck_gen.emit.cpp import instance_source

BENCHMARKS = (
    *("generate", "everything", "inductor", "check", "derive", "verify", "launch"),
    *("select", "trace", "scale", "growth", "compiling", "once", "prebuilt"),
)
ROOT = Path(__file__).parents[1]


def compile_one_instance(pinned: Path, scratch: Path) -> float:
    """The unit of time: hipcc on one f16 universal GEMM with a 128x128x64 tile, for gfx942."""
    catalog = ck_gen.load(ROOT / "fixtures/sources/universal_gemm.cpp", ck=pinned)
    library = ck_gen.generate(catalog, scratch / "one").folder
    source = scratch / "plain.cpp"
    source.write_text(instance_source(catalog.entries))  # without what generate saves
    hipcc = Path(os.environ.get("ROCM_PATH") or ROOT / "build/rocm") / "bin/hipcc"
    flags = ("-std=c++20", "-O3", "--offload-arch=gfx942", f"-I{library}/include")
    return measure(hipcc, *flags, f"-I{pinned}/include", "-c", source, "-o", scratch / "o").seconds


def main() -> int:
    pinned = ck_gen.fetch()
    all_hold = True
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        os.environ.pop("CK_GEN_SHARED_CACHE", None)
        seconds = compile_one_instance(pinned, Path(folder))
        print(Figure("compiling one instance", seconds, "s"), flush=True)
        for name in sys.argv[1:] or BENCHMARKS:
            (scratch := Path(folder) / name).mkdir()
            benchmark = importlib.import_module(f"benchmarks.{name}")
            for figure in benchmark.figures(pinned, scratch, seconds):
                print(figure, flush=True)
                all_hold &= figure.holds
    return 0 if all_hold else 1


sys.exit(main())
