"""`compile`, with and without `--lean`, against each instance alone with CK's flags.

Times are CPU time, ck-gen's own included. `SETS="gemms workload"` picks among the sets.
"""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import attrs

import ck_gen
from benchmarks.measure import Figure, cpu_timed
from ck_gen.emit.patches.speedups import ADDITIONS
from tools.support import inductor_cases, wheels
from tools.support.measured import configs
from tools.support.plain import compile_plainly, machine_code
from tools.support.toolchain import HIPCC, run

SMALL_GEMMS = "0d39f3e0e9fd 556bd1db0dd2 467f970b165a b2715c747166"
WORKLOAD = """72ac784eb2ab 2d6fc063df2e 0d2c57d25cc4 0d39f3e0e9fd 556bd1db0dd2 33eb5fa370ae
    467f970b165a 0f3f736afb3d 77c1c51db6de f617b7872544 ea2fe3657ff7 396e20e6908d a12ba1c8a03c
    8581a9c05629 c39ec740e610 5d960a435aa5"""
LEAN_GOALS = {"gemms": 2.5, "convolutions": None, "workload": 6}


def catalog_of(name: str, pinned: Path) -> ck_gen.Catalog:
    library = ck_gen.load(ck=pinned)
    if name == "gemms":
        return library.select(ids=SMALL_GEMMS.split())
    if name == "convolutions":
        plain = ("dtype=bf16", "layout=NHWGC/*", "conv=Default", "pipeline=v1", "block=128")
        found = library.select(*plain, family="grouped_conv_fwd")
        return found.select(ids=[entry.id for entry in found.entries[:4]])
    shapes = ck_gen.read_shapes(configs(pinned) / "model_configs/llama70B_untuned_gemm_bf16.csv")
    listed = library.select(ids=WORKLOAD.split())
    shortlist = ck_gen.for_shapes(listed, shapes, 3, allow_unserved=True)  # an output is over 2 GB
    # An instance that is no shape's candidate stays, and is built as a fallback is.
    return attrs.evolve(shortlist, entries=listed.entries)


def build(
    catalog: ck_gen.Catalog, cache: Path, *, lean: bool
) -> tuple[float, ck_gen.CompileReport, list[Path]]:
    """Up to eight instances make one job, as each core's share of a larger library does."""
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(cache)):
        options: dict[str, Any] = {"compiler": HIPCC, "lean": lean, "jobs": 1 + (len(catalog) > 8)}
        options["on_estimate"] = lambda estimate: print(f"  {estimate}")
        seconds, report = cpu_timed(lambda: ck_gen.compile_instances(catalog, **options))
    if not report.ok:
        raise SystemExit(report.to_json())
    return seconds, report, list(cache.rglob("*.o"))


def megabytes(files: list[Path]) -> str:
    return f"{sum(file.stat().st_size for file in files) / 1e6:.1f} MB"


def figures_of(name: str, catalog: ck_gen.Catalog, scratch: Path) -> Iterator[Figure]:
    def compile_each() -> list[Path]:
        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(lambda e: compile_plainly(catalog, e, scratch / e.id), catalog))

    alone, plain = cpu_timed(compile_each)
    yield Figure(f"{name}: {len(catalog)} alone ({megabytes(plain)})", alone, "s")
    for mode, goal in (("default", 1.5), ("lean", LEAN_GOALS[name])):
        seconds, report, objects = build(catalog, scratch / mode, lean=mode == "lean")
        label = f"{name}: {mode} ({seconds:.0f} s, {megabytes(objects)})"
        yield Figure(label, alone / seconds, "times faster", at_least=goal)
        used = (f"{r.resources.vgprs}/{r.resources.spills}" for r in report.results if r.resources)
        print("  registers/spills:", *used)
        if mode == "default":
            expected, found = machine_code(plain, scratch), machine_code(objects, scratch)
            changed = sum(found.get(kernel) != code for kernel, code in expected.items())
            yield Figure(f"{name}: of {len(expected)} kernels, changed", changed, "", at_most=0)


def inductor_figures(pinned: Path, scratch: Path) -> Iterator[Figure]:
    """One of Inductor's sources, with the wheel's headers and then with CK's own in their place."""
    site = wheels.install(ck_gen.build_inductor_wheel(scratch, ck=pinned), scratch / "site")
    case = inductor_cases.CASES["mm f16 rc 4096x4096x4096"]
    (call,) = wheels.ask_inductor(site, [("prepare", case, str(scratch))])
    (scratch / "k.cpp").write_text(call["source"])

    def compile_it() -> tuple[float, Any]:
        seconds, _ = cpu_timed(lambda: run("sh", "-c", call["command"], cwd=scratch))
        return seconds, machine_code([scratch / "k.so"], scratch)

    after, found = compile_it()
    assert f"{site}/ck4inductor/include" in call["command"]
    for header in (addition.header for addition in ADDITIONS):
        shutil.copy(pinned / "include" / header, site / "ck4inductor/include" / header)
    before, expected = compile_it()
    yield Figure(f"inductor: {after:.0f} s against {before:.0f} s", before / after, "times faster")
    changed = sum(found.get(kernel) != code for kernel, code in expected.items())
    yield Figure(f"inductor: of {len(expected)} kernels, changed", changed, "", at_most=0)


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    known = *LEAN_GOALS, "inductor"
    for name in [name for name in os.environ.get("SETS", "").split() if name in known] or known:
        if name == "inductor":
            yield from inductor_figures(pinned, scratch / name)
        else:
            yield from figures_of(name, catalog_of(name, pinned), scratch / name)
