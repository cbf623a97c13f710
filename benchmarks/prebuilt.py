"""The CPU time until Inductor's autotuner has its candidates, with and without prebuilt ops.

`SETS="sources llama"` picks among the two parts.
"""

import os
import random
import shutil
import statistics
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import ck_gen
from benchmarks.measure import Figure, cpu_timed
from ck_gen.io import process
from tools.support import wheels
from tools.support.measured import configs
from tools.support.toolchain import HIPCC

GOALS = {"72ac784eb2ab": 10, "396e20e6908d": 30}
SAMPLE_OF_CKS_OWN = 6


def compilations(site: Path, sizes: Iterable[tuple[int, int, int]]) -> dict[str, str]:
    """The command for each source that autotuning these bf16 linear layers compiles."""
    cases = [{"kind": "mm", "dtype": "bf16", "order": "rc", "size": size} for size in sizes]
    (commands,) = wheels.ask_inductor(site, [("compilations", cases)])
    return commands


def seconds_for_each(commands: dict[str, str]) -> list[float]:
    def compile_it(source: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.cpp").write_text(source)
            ended = process.run(["sh", "-c", commands[source]], Path(folder), 3600)
        if ended.status != 0:
            raise SystemExit(ended.error)
        return ended.cpu_seconds

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(compile_it, commands))


def installed(folder: Path, **options: object) -> tuple[float, Path]:
    """The time to build a wheel, and where it is installed."""
    seconds, wheel = cpu_timed(lambda: ck_gen.build_inductor_wheel(folder, **options))
    return seconds, wheels.install(wheel, folder / "site")


def source_figures(pinned: Path, scratch: Path) -> Iterator[Figure]:
    for id_, goal in GOALS.items():
        options = {"ck": pinned, "where": f"id={id_}", "compiler": HIPCC}
        shapes = [ck_gen.GemmShape(4096, 4096, 4096, dtype="bf16", layout="rcr")]
        times = []
        for name, more in (("plain", {}), ("prebuilt", {"prebuilt": True, "shapes": shapes})):
            _, site = installed(scratch / id_ / name, **options, **more)
            times += seconds_for_each(compilations(site, [(4096, 4096, 4096)]))
        plain, prebuilt = times
        tile = ck_gen.load(ck=pinned)[id_].typed.tuning().tile
        label = f"prebuilt: {tile.m}x{tile.n}x{tile.k} ({prebuilt:.1f} s against {plain:.0f} s)"
        yield Figure(label, plain / prebuilt, "times faster", at_least=goal)


def llama_figures(pinned: Path, scratch: Path) -> Iterator[Figure]:
    table = configs(pinned) / "model_configs/llama70B_untuned_gemm_bf16.csv"
    sizes = list(dict.fromkeys((each.m, each.n, each.k) for each in ck_gen.read_shapes(table)))
    shapes = [ck_gen.GemmShape(*size, dtype="bf16", layout="rcr") for size in sizes]
    options = {"ck": pinned, "shapes": shapes, "allow_unserved": True, "compiler": HIPCC}

    def on(machine: str, **more: object) -> tuple[float, Path]:
        places = {"XDG_CACHE_HOME": scratch / machine, "CK_GEN_SHARED_CACHE": scratch / "share"}
        with mock.patch.dict(os.environ, {name: str(path) for name, path in places.items()}):
            return installed(scratch / machine / "dist", **options, **more)

    def way(label: str, building: float, site: Path) -> Figure:
        times = seconds_for_each(compilations(site, sizes))
        parts = f"wheel {building:.0f} s, {len(times)} sources {sum(times):.0f} s"
        return Figure(f"llama: {label} ({parts})", building + sum(times), "s")

    yield way("prebuilt, first machine", *on("first", prebuilt=True, on_estimate=print))
    yield way("prebuilt, second machine", *on("second", prebuilt=True))
    building, ours = on("third")
    yield way("ours", building, ours)

    theirs = wheels.cks_own(pinned, scratch / "ck")
    # It ships no config.h, without which nothing compiles.
    (theirs / "ck4inductor/include").unlink()
    shutil.copytree(pinned / "include", theirs / "ck4inductor/include")
    shutil.copy(ours / "ck4inductor/include/ck/config.h", theirs / "ck4inductor/include/ck")
    commands = compilations(theirs, sizes)
    sample = random.Random(0).sample(sorted(commands.items()), SAMPLE_OF_CKS_OWN)
    times = seconds_for_each(dict(sample))
    spread = f"{len(times)} that took {min(times):.0f} to {max(times):.0f} s"
    label = f"llama: CK's own, {len(commands)} sources, estimated from {spread}"
    yield Figure(label, len(commands) * statistics.mean(times), "s")


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    parts = {"sources": source_figures, "llama": llama_figures}
    for name in [name for name in os.environ.get("SETS", "").split() if name in parts] or parts:
        yield from parts[name](pinned, scratch / name)
