"""`diff` and the lookup in a tuned table, on ten times as much."""

import timeit
from collections.abc import Iterator
from pathlib import Path

import ck_gen
from benchmarks.measure import Figure
from ck_gen.report.differences import document
from tools.support.paths import MINI


def diff_seconds(gemm: ck_gen.UniversalGemm, count: int) -> float:
    """No id is on both sides."""
    old, new = (
        ck_gen.load(*(gemm.vary(m_per_block=n + 1, pipeline=name) for n in range(count)), ck=MINI)
        for name in ("v1", "v3")
    )
    return min(timeit.repeat(lambda: document(ck_gen.diff(old, new)), number=1, repeat=2))


def lookup_seconds(catalog: ck_gen.Catalog, count: int, file: Path) -> float:
    rows = (f"gfx942,{m + 1},1024,4096,{catalog.entries[0].id}" for m in range(count))
    file.write_text("\n".join(["arch,M,N,K,id", *rows]))
    table, shape = ck_gen.load_tuned(file, catalog), ck_gen.GemmShape(500, 1024, 4096)
    return min(timeit.repeat(lambda: table.lookup(shape, "f16", "rcr"), number=1000)) / 1000


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    one = ck_gen.load(ck=MINI).select("dtype=f16", "padding=Default", "pipeline=v1")
    small, large = (diff_seconds(one.entries[0].typed, count) for count in (500, 5_000))
    label = f"diff, 5,000 instances against 500 ({large:.1f} s)"
    yield Figure(label, large / small, "times as long", at_most=15)
    small, large = (lookup_seconds(one, count, scratch / "t.csv") for count in (1_000, 10_000))
    label = f"lookup, 10,000 rows against 1,000 ({large * 1e6:.0f} us)"
    yield Figure(label, large / small, "times as long", at_most=2)
