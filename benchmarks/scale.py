"""`generate` on ten times the instances, and the time that the command takes to start."""

import shutil
import subprocess
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, ck_gen
from tools.support.paths import LIBRARY, MINI

_ROWS_IN_A_SOURCE = 50


def grown_tree(folder: Path, instances: int) -> Path:
    """The miniature tree, in which nothing but the instances takes time."""
    sources = shutil.copytree(MINI, folder) / LIBRARY / "gemm_universal"
    model = (sources / "gemm_xdl_universal_f8_default.cpp").read_text()
    start = "DeviceGemm_Xdl_CShuffleV3<Row, Col, Row, half_t, half_t, half_t, float, half_t"
    for number in range(1, instances // _ROWS_IN_A_SOURCE + 1):
        rows = (
            f"{start}, Same, Same, Same, GemmSpecialization::KPadding, "
            f"TILE({64 * number}, {64 * row}), 8>"
            for row in range(1, _ROWS_IN_A_SOURCE + 1)
        )
        table = "std::tuple<\n" + ",\n".join(rows) + ">"
        text = model.replace("fp8_tiles<GemmSpecialization::Default>", table)
        (sources / f"gemm_xdl_grown_{number}.cpp").write_text(text)
    return folder


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    small, large = (
        ck_gen("generate", "--ck", grown_tree(scratch / str(n), n), "-o", scratch / f"out{n}")
        for n in (5_000, 50_000)
    )
    label = f"50,000 instances against 5,000 ({large.seconds:.0f} s, {large.gigabytes:.1f} GB)"
    yield Figure(label, large.seconds / small.seconds, "times as long", at_most=12)
    yield Figure(label, large.gigabytes / small.gigabytes, "times memory", at_most=12)

    def seconds(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        runs = timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=10)
        return min(runs)

    ours, bare = seconds("-m", "ck_gen", "--help"), seconds("-c", "import click")
    yield Figure(f"--help ({ours:.2f} s)", ours / bare, "of click", at_most=3)
