"""What a library or a package costs once its kernels are verified, here and on a second machine."""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import ck_gen
from benchmarks.compiling import SMALL_GEMMS
from benchmarks.measure import Figure, cpu_timed
from tools.support.toolchain import HIPCC


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    catalog = ck_gen.load(ck=pinned).select(ids=SMALL_GEMMS.split())

    def on(machine: str, command, *arguments, **options) -> float:
        places = {"XDG_CACHE_HOME": scratch / machine, "CK_GEN_SHARED_CACHE": scratch / "share"}
        with mock.patch.dict(os.environ, {name: str(path) for name, path in places.items()}):
            return cpu_timed(lambda: command(catalog, *arguments, compiler=HIPCC, **options))[0]

    verifying = on("first", ck_gen.verify)
    yield Figure(f"once: verifying {len(catalog)} small GEMMs", verifying, "s")
    for label, machine, command, name, goal in (
        ("then a library", "first", ck_gen.compile_instances, "one", 1 / 6),
        ("then a package, which verifies again", "first", ck_gen.build_package, "two", None),
        ("that library on a second machine", "second", ck_gen.compile_instances, "one", 1 / 6),
    ):
        seconds = on(machine, command, scratch / machine / name, name=name)
        yield Figure(f"once: {label} ({seconds:.1f} s)", seconds / verifying, "of that", goal)
