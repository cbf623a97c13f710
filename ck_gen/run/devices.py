"""Where a program runs: on a GPU as it is, or on the emulator."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ck_gen.ck.gpus import Gpu
from ck_gen.compile.compiler import Compiler
from ck_gen.emulator.messages import Emulation, Setup
from ck_gen.errors import CkGenError, UsageError, suggest
from ck_gen.io import process
from ck_gen.io.process import ProcessResult
from ck_gen.run.helpers import gpu_lister

DEVICES = ("auto", "gpu", "cpu")
_START_EMULATOR = """
import os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the matrices are tiny, and threads only cost time
from ck_gen.emulator.programs import main
main(*sys.argv[1:])
"""
_LISTED_GPU = re.compile(r"^(gfx\w+)\S*(?: (\d+))?", re.MULTILINE)
_SECONDS_TO_LIST = 300

log = logging.getLogger(__name__)


class NoGpuError(CkGenError):
    pass


class Ending(NamedTuple):
    process: ProcessResult
    emulation: Emulation | None = None


def choose_device(wanted: str, compiler: Compiler, gpu: Gpu) -> str:
    """Either `gpu` or `cpu`."""
    if wanted not in DEVICES:
        raise UsageError(f"unknown device '{wanted}'{suggest(wanted, DEVICES)}")
    if wanted == "cpu":
        return wanted
    try:
        installed_compute_units(gpu_lister(compiler, gpu), gpu)
    except NoGpuError as error:
        if wanted == "gpu":
            raise CkGenError(f"{error.message}; --device cpu uses the emulator") from None
        log.info("%s, so the emulator runs the kernels", error.message)
        return "cpu"
    return "gpu"


def installed_compute_units(lister: Path, gpu: Gpu) -> int:
    """Those of the first GPU on this machine that runs code for this one."""
    ended = process.run([str(lister)], lister.parent, _SECONDS_TO_LIST)
    if ended.status != 0:
        cause = ended.error.removeprefix(f"{lister}: ")
        raise NoGpuError(f"found no {gpu.name} ({cause})")
    listed = _LISTED_GPU.findall(ended.output)
    for name, processors in listed:
        if name.startswith(gpu.device_prefix):
            return int(processors or 0) * gpu.units_in_a_processor
    others = f", only {', '.join(dict.fromkeys(name for name, _ in listed))}" if listed else ""
    raise NoGpuError(f"this machine has no {gpu.name}{others}")


def run_on(emulator: Setup | None, command: Sequence[str], folder: Path, seconds: float) -> Ending:
    """An emulation gets a process of its own, which can be stopped, and uses another core."""
    if emulator is None:
        return Ending(process.run(command, folder, seconds))
    result_file = folder / "emulation.json"
    start = process.python_command(_START_EMULATOR)
    setup = msgspec.json.encode(emulator).decode()
    ended = process.run([*start, setup, str(result_file), *command], folder, seconds)
    if ended.status is None:
        return Ending(ended)
    if ended.status != 0:
        return Ending(ended, Emulation(ended.status, unknown=f"the emulator failed: {ended.error}"))
    emulation = msgspec.json.decode(result_file.read_bytes(), type=Emulation)
    return Ending(ended._replace(status=emulation.status), emulation)
