import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("stand_in_compiler.py")
# The stand-in's bundle is a line with the target, and then the code.
TOOLS = {
    "clang++": "echo shared > result",
    "llvm-objdump": "cat code",
    "clang-offload-bundler": '[ "$3" = --list ] && head -1 bundle || tail -n+2 bundle > code',
}


@pytest.fixture
def compiler(tmp_path):
    path = tmp_path / "hipcc"
    path.write_text(f"#!{sys.executable}\n{SCRIPT.read_text()}")
    path.chmod(0o755)
    (tmp_path / "tools").mkdir()
    for name, script in TOOLS.items():
        (tmp_path / "tools" / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "tools" / name).chmod(0o755)
    return path


@pytest.fixture
def calls(tmp_path):
    """For each compilation so far: its least tile, process, parent, and number of instances."""
    log = tmp_path / "calls"
    log.touch()
    return lambda: [tuple(map(int, line.split())) for line in log.read_text().splitlines()]
