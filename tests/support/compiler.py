import sys

import pytest

# Quick enough to test scheduling and caching with. MPerBlock decides what it does, and a
# file `driver-ROWS` beside it is the shell script that stands for that instance's program.
SCRIPT = r'''#!{python}
import os, pathlib, re, sys, time
here = pathlib.Path(__file__).parent
if "--version" in sys.argv:
    sys.exit(print("stand-in version", here.name))
if "-no-compiler-knows-this=1" in sys.argv:
    sys.exit("error: unknown argument")
def program(name, script):
    pathlib.Path(name).write_text("#!/bin/sh\n" + script)
    pathlib.Path(name).chmod(0o755)
if "list_gpus.cpp" in sys.argv:
    program("result", 'echo "$GPU"')
elif "driver" in sys.argv:
    rows = "".join(file.read_text() for file in pathlib.Path().glob("*.o"))
    script = here / f"driver-{{rows}}"
    program("driver", script.read_text() if script.exists() else 'for p; do echo "right: $p"; done')
elif "instance.cpp" in sys.argv and "namespace driver" in pathlib.Path("instance.cpp").read_text():
    pathlib.Path("instance.o").touch()
elif "instance.cpp" in sys.argv:
    rows = min(map(int, re.findall(r"\* MPerBlock \*/ (\d+)", open("instance.cpp").read())))
    with (here / "calls").open("a") as calls:
        print(rows, os.getpid(), os.getppid(), file=calls)
    while (here / f"hold-{{rows}}").exists():
        time.sleep(0.02)
    if rows == 1:
        sys.exit("note: first\nck/a.hpp:7:1: error: static assertion failed\nerror: follows")
    pathlib.Path("instance.o").write_text(str(rows))
    pathlib.Path("instance-amdgcn.s").write_text(f"""
  {{"s_nop" if rows == 2 else "v_mfma_f32"}} 0
  .amdhsa_kernel gemm
; Occupancy: 2
  .amdgpu_metadata
  - .agpr_count: 0
    .group_segment_fixed_size: 1024
    .name: gemm
    .sgpr_count: 40
    .vgpr_count: 100
    .vgpr_spill_count: {{5 if rows == 256 else 0}}
""")
'''


@pytest.fixture
def compiler(tmp_path):
    path = tmp_path / "hipcc"
    path.write_text(SCRIPT.format(python=sys.executable))
    path.chmod(0o755)
    return path


@pytest.fixture
def calls(tmp_path):
    """The tile, process and parent process of each compilation so far."""
    log = tmp_path / "calls"
    log.touch()
    return lambda: [tuple(map(int, line.split())) for line in log.read_text().splitlines()]
