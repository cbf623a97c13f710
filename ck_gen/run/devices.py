"""Where a program runs: on a GPU as it is, or on the emulator."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ck_gen.ck.gpus import Gpu
from ck_gen.compile.compiler import Compiler
from ck_gen.emulator.messages import Emulation, Setup
from ck_gen.errors import CkGenError, UsageError, suggest
from ck_gen.io import process
from ck_gen.io.paths import PACKAGE
from ck_gen.io.process import ProcessResult
from ck_gen.run.helpers import gpu_lister, installed_gpus

DEVICES = ("auto", "gpu", "cpu")
# It must import this copy of ck-gen, wherever that lies.
_START_EMULATOR = """
import os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the matrices are tiny, and threads only cost time
sys.path.insert(0, sys.argv[1])
from ck_gen.emulator.programs import main
main(*sys.argv[2:])
"""


class Ending(NamedTuple):
    process: ProcessResult
    emulation: Emulation | None = None


def choose_device(wanted: str, compiler: Compiler, gpu: Gpu) -> str:
    """Either `gpu` or `cpu`."""
    if wanted not in DEVICES:
        raise UsageError(f"unknown device '{wanted}'{suggest(wanted, DEVICES)}")
    if wanted == "cpu":
        return wanted
    found = installed_gpus(gpu_lister(compiler, gpu))
    if any(name.startswith(gpu.device_prefix) for name in found):
        return "gpu"
    if wanted == "gpu":
        others = f", only {', '.join(found)}" if found else ""
        raise CkGenError(f"this machine has no {gpu.name}{others}; --device cpu uses the emulator")
    return "cpu"


def run_on(emulator: Setup | None, command: Sequence[str], folder: Path, seconds: float) -> Ending:
    """An emulation gets a process of its own, which can be stopped, and uses another core."""
    if emulator is None:
        return Ending(process.run(command, folder, seconds))
    result_file = folder / "emulation.json"
    start = [sys.executable, "-c", _START_EMULATOR, str(PACKAGE.parent)]
    setup = msgspec.json.encode(emulator).decode()
    ended = process.run([*start, setup, str(result_file), *command], folder, seconds)
    if ended.status is None:
        return Ending(ended)
    if ended.status != 0:
        return Ending(ended, Emulation(ended.status, unknown=f"the emulator failed: {ended.error}"))
    emulation = msgspec.json.decode(result_file.read_bytes(), type=Emulation)
    return Ending(ended._replace(status=emulation.status), emulation)
