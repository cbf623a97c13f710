"""`generate`: cold, after one edit, and with nothing to do."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, ck_gen

# Of the tables in the default folders, this is among those that most sources include.
_TABLE = (
    "library/include/ck/library/tensor_operation_instance/gpu/grouped_conv_fwd/"
    "device_grouped_conv_fwd_xdl_mem_instance.hpp"
)


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    tree = shutil.copytree(pinned, scratch / "ck")
    command = ("generate", "--ck", tree, "-o", scratch / "library")
    cold = ck_gen(*command)
    table = tree / _TABLE
    text = table.read_text()
    row = next(line for line in text.splitlines() if line.lstrip().startswith("DeviceGrouped"))
    table.write_text(text.replace(row, "", 1))
    edited = ck_gen(*command)
    idle = ck_gen(*command)
    for label, usage, limit in (
        ("cold", cold, 1 / 2),
        ("after one edited table", edited, 1 / 8),
        ("with nothing to do", idle, 1 / 50),
    ):
        label = f"generate, {label} ({usage.seconds:.1f} s)"
        yield Figure(label, usage.seconds / compile_seconds, "compiles", at_most=limit)
    yield Figure("generate, peak memory", cold.gigabytes, "GB", at_most=2)
