"""`select`: its speed, and how often it ranks a measured winner among its first five."""

import random
from collections.abc import Iterator
from pathlib import Path

import attrs

from benchmarks.measure import Figure, ck_gen
from ck_gen import load, read_shapes, within_budget
from tools.support.measured import TABLES, configs, hit_rate, plain_formula


def _random_shapes(multiple: int) -> str:
    number = random.Random(0).randint
    steps = (1, multiple, multiple)
    rows = (",".join(str(step * number(1, 32768 // step)) for step in steps) for _ in range(10_000))
    return "\n".join(["M,N,K", *rows])


def _budgets(pinned: Path) -> Iterator[Figure]:
    table = configs(pinned) / "model_configs/llama70B_untuned_gemm_bf16.csv"
    shapes = [attrs.evolve(shape, dtype="bf16", layout="rcr") for shape in read_shapes(table)]
    catalog = load(ck=pinned, shapes=shapes)
    for count in (4, 8, 16):
        budget = within_budget(catalog, shapes, count)
        label = f"Llama 70B, {budget.instances} of {budget.unlimited_instances} instances"
        yield Figure(label, 100 * budget.loss, "% longer, estimated")
        yield Figure(f"{label}, worst shape", budget.worst_slowdown, "times, estimated")


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    ck_gen("list", "--ck", pinned)  # parsing has its own benchmark
    for name, multiple, dtype in (("", 8, "bf16"), (" of any size with a bias", 1, "bf16+bias")):
        (shapes := scratch / "shapes.csv").write_text(_random_shapes(multiple))
        choice = ("--dtype", dtype, "--layout", "rcr", "--format", "json", "--allow-unserved")
        usage = ck_gen("select", "--ck", pinned, "--shapes", shapes, *choice)
        label = f"select, 10,000 shapes{name} ({usage.seconds:.1f} s)"
        yield Figure(label, usage.seconds / compile_seconds, "compiles", at_most=1 / 4)
    yield from _budgets(pinned)
    for table in TABLES:
        plain = hit_rate(pinned, table, plain_formula)
        yield Figure(f"{table}, plain formula, other rows", plain, "in top 5")
        yield Figure(f"{table}, fitted rows", hit_rate(pinned, table, held_out=False), "in top 5")
        yield Figure(f"{table}, other rows", hit_rate(pinned, table), "in top 5", at_least=plain)
