"""The host's time for a call of a package, from C and from Python, against a HIP stub."""

import shutil
import sys
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from benchmarks.measure import Figure, ck_gen
from tools.support.hip_stub import build_stub, import_on_stub
from tools.support.paths import SOURCES
from tools.support.toolchain import HIPCC, run

_SHAPES = """M,N,K,dtype,layout,C,H,W,Y,X,pad
64,1024,256,bf16,rcr
1024,1024,256,bf16,rcr
16,1024,8192,bf16,rcr
64,1024,256,bf16+bias,rcr
,1,64,bf16+bias,NHWC,64,14,14,3,3,1
"""


def figures(pinned: Path, scratch: Path, compile_seconds: float) -> Iterator[Figure]:
    (scratch / "shapes.csv").write_text(_SHAPES)
    options = "--name=timed", "--lean", "--ck", pinned, "--compiler", HIPCC, "-o", scratch
    ck_gen("package", "--shapes", scratch / "shapes.csv", *options)
    shutil.unpack_archive(*scratch.glob("*.whl"), scratch, "zip")
    launcher = scratch / "timed/libtimed_launcher.so"
    stub = build_stub(launcher, scratch)

    libraries = launcher, stub, f"-Wl,-rpath={launcher.parent}"
    source, program = SOURCES / "time_launches.c", scratch / "time"
    run("cc", "-O2", f"-I{launcher.parent}", source, *libraries, "-o", program)
    for line in run(program).splitlines():
        label, microseconds = line.split(": ")
        yield Figure(f"from C, {label}", float(microseconds), "µs", at_most=5)

    sys.path.insert(0, str(scratch))
    package, _ = import_on_stub("timed", stub)
    sizes = (64, 256), (1024, 256), (1024,)
    x, weight, bias = (torch.empty(each, dtype=torch.bfloat16) for each in sizes)
    for mode, goal in ((torch.enable_grad, 1.5), (torch.inference_mode, None)):
        with mode():
            empty, ours = _microseconds(
                lambda: _empty(x, weight, bias), lambda: package.linear(x, weight, bias)
            )
        label = f"from Python, in {mode.__name__} ({ours:.1f} and {empty:.1f} µs)"
        yield Figure(label, ours / empty, "empty ops", at_most=goal)


@torch.library.custom_op("benchmarks::empty", mutates_args=())  # type: ignore[untyped-decorator]
def _empty(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """A custom op must return a new tensor."""
    return input.new_empty(0)


def _microseconds(*calls: Callable[[], object]) -> list[float]:
    """They take turns, so that other work on the machine slows each alike."""
    rounds = [[timeit.timeit(call, number=1000) for call in calls] for _ in range(100)]
    return [min(seconds) * 1e3 for seconds in zip(*rounds, strict=True)]
