"""`generate --all`: cold, and with nothing to do."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, ck_gen


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    command = ("generate", "--all", "--ck", pinned, "-o", scratch / "library")
    cold, idle = (ck_gen(*command, XDG_CACHE_HOME=scratch / "cache") for _ in range(2))
    for label, usage, limit in (("cold", cold, 3), ("repeated", idle, 1 / 20)):
        label = f"generate --all, {label} ({usage.seconds:.1f} s)"
        yield Figure(label, usage.seconds / compile_seconds, "compiles", at_most=limit)
    yield Figure("generate --all, peak memory", cold.gigabytes, "GB", at_most=3)
