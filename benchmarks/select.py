"""`select`: its speed, and how often it ranks a measured winner among its first five."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, ck_gen
from tools.support.measured import TABLES, hit_rate, plain_formula


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    number = random.Random(0).randint
    rows = (
        f"{number(1, 32768)},{8 * number(1, 4096)},{8 * number(1, 4096)}" for _ in range(10_000)
    )
    (shapes := scratch / "shapes.csv").write_text("\n".join(["M,N,K", *rows]))
    ck_gen("list", "--ck", pinned)  # parsing has its own benchmark
    choice = ("--dtype", "bf16", "--layout", "rcr", "--format", "json")
    usage = ck_gen("select", "--ck", pinned, "--shapes", shapes, *choice)
    label = f"select, 10,000 shapes ({usage.seconds:.1f} s)"
    yield Figure(label, usage.seconds / compile_seconds, "compiles", at_most=1 / 4)
    for table in TABLES:
        plain = hit_rate(pinned, table, plain_formula)
        yield Figure(f"{table}, plain formula, other rows", plain, "in top 5")
        yield Figure(f"{table}, fitted rows", hit_rate(pinned, table, held_out=False), "in top 5")
        yield Figure(f"{table}, other rows", hit_rate(pinned, table), "in top 5", at_least=plain)
