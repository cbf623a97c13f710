"""Run a package's code for GPUs without one: on a HIP stub, and with CPU tensors."""

import ctypes
import importlib
import re
from pathlib import Path
from types import ModuleType
from unittest import mock

from tools.support.paths import SOURCES
from tools.support.toolchain import CLANG, run

STREAM = 0x5EA


def build_stub(launcher: Path, folder: Path) -> Path:
    """It aborts at each function of HIP that the launcher names and the stub doesn't define."""
    source, stub = SOURCES / "hip_stub.cpp", folder / "libamdhip64.so"
    options = "-x", "hip", "--cuda-host-only", "--offload-arch=gfx942", "-O2", "-fPIC", "-w"
    run(CLANG, *options, "-c", source, "-o", folder / "stub.o")
    needed, defined = (
        set(re.findall(r"\bhip\w+", run("nm", *listing)))
        for listing in (("-D", launcher), (folder / "stub.o",))
    )
    others = (f"-Wl,--defsym={name}=stub_forbidden" for name in needed - defined)
    run("c++", "-shared", folder / "stub.o", *others, "-o", stub)
    return stub


def import_on_stub(name: str, stub: Path) -> tuple[ModuleType, ctypes.CDLL]:
    """The stub is loaded as PyTorch loads HIP, for itself alone."""
    import torch

    runtime, package = ctypes.CDLL(str(stub)), importlib.import_module(name)
    # Like the real ones, these two are functions in C.
    stand_ins = {"_cuda_getCurrentRawStream": {0: STREAM}.get, "_cuda_getDevice": int}
    mock.patch.multiple(torch._C, create=True, **stand_ins).start()
    mock.patch("torch.cuda.device").start()
    mock.patch(f"{name}._plans.runner_for", lambda _: package._devices.Gpu(0)).start()
    return package, runtime
