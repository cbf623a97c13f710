"""A compiler that is quick enough to test scheduling and caching with.

MPerBlock decides what it does: 1 fails, 2 is empty and 256 spills. Beside the copy of this script,
a file `hold-ROWS` makes it wait, and `driver-ROWS` is the shell script of that instance's program.
With a file `too-new`, nothing of CK compiles.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import msgspec

HERE = Path(sys.argv[0]).parent


def program(name, script):
    Path(name).write_text("#!/bin/sh\n" + script)
    Path(name).chmod(0o755)


def assembled(text):
    subprocess.run(["as", "-o", "scratch"], input=text.encode(), check=True)
    return Path("scratch").read_bytes()


def data(content):
    return f".byte {','.join(map(str, content))}\n"


def bundle(tiles):
    """The listing stands in the code object as text, for the stand-in llvm-objdump to print."""
    kernels = [
        {
            ".name": f"kernel_{id_}",
            ".kernarg_segment_size": 8,
            ".group_segment_fixed_size": 32768,
            ".private_segment_fixed_size": 0,
            ".max_flat_workgroup_size": 256,
            ".sgpr_count": 40,
            ".vgpr_count": 100,
            ".vgpr_spill_count": 5 if rows == 256 else 0,
        }
        for id_, rows in tiles.items()
    ]
    note = msgspec.msgpack.encode({"amdhsa.kernels": kernels})
    listing = "".join(
        f"\n00 <kernel_{id_}>:\n {'s_nop' if rows == 2 else 'v_mfma_f32'} 0\n"
        for id_, rows in tiles.items()
    )
    code = assembled(
        f'.section .note,"a",@note\n.long 7,{len(note)},32\n.ascii "AMDGPU\\0\\0"\n{data(note)}'
        f".balign 4\n.data\n{data(listing.encode())}"
    )
    target = b"hipv4-amdgcn-amd-amdhsa--" + option("--offload-arch=").encode()
    return target + b"\n" + code


def option(start):
    return next(word.removeprefix(start) for word in sys.argv if word.startswith(start))


def compile_instances(source):
    rows = map(int, re.findall(r"\* MPerBlock \*/ (\d+)", source))
    tiles = dict(zip(re.findall(r'asm\("(make_\w+)"\)', source), rows, strict=True))
    with (HERE / "calls").open("a") as calls:
        print(min(tiles.values()), os.getpid(), os.getppid(), len(tiles), file=calls)
    while any((HERE / f"hold-{rows}").exists() for rows in tiles.values()):
        time.sleep(0.02)
    if 1 in tiles.values():
        sys.exit("note: first\nck/a.hpp:7:1: error: static assertion failed\nerror: follows")
    if "--cuda-device-only" in sys.argv:
        return bundle(tiles)
    host = f'.section .hip_fatbin,"a"\n{data(bundle(tiles))}'
    for name, rows in tiles.items():
        host += f'.section .data.{name},"aw"\nkernel_{name}: .ascii "{name}={rows};"\n'
        host += f'.section .text.{name},"ax"\n{name}: .quad kernel_{name}\n'
        host += f"{name.replace('make', 'launch')}:\n"
    return assembled(host)


def compile_host_code(source):
    """It only keeps the instances that a launcher's table names."""
    return " ".join(["host", *re.findall(r'asm\("(launch_\w+)', source)]).encode()


def link():
    objects = b";".join(file.read_bytes() for file in Path().glob("*.o"))
    (launched,) = re.findall(rb"host launch_(\w+)", objects)
    rows = re.search(b"make_" + launched + rb"=(\d+);", objects)[1].decode()
    script = HERE / f"driver-{rows}"
    program("result", script.read_text() if script.exists() else 'for p; do echo "right: $p"; done')


if "--version" in sys.argv:
    print("stand-in version", HERE)  # so that no two tests share a cached result
elif sys.argv[-1].startswith("-print-prog-name="):
    print(HERE / "tools" / option("-print-prog-name="))
elif "-dM" in sys.argv:
    for name in ("HIP_VERSION_MAJOR", "HIP_VERSION_MINOR", "_GLIBCXX_RELEASE", "__GLIBC_MINOR__"):
        print("#define", name, 6)
elif "-###" in sys.argv:
    print(
        f'"clang" "-cc1" "-internal-isystem" "{HERE}/system" "-include" "wrapper.h"', *sys.argv[1:]
    )
elif "-no-compiler-knows-this=1" in sys.argv:
    sys.exit("error: unknown argument")
elif "list_gpus.cpp" in sys.argv:
    program("result", 'echo "$GPU"')
elif "-shared" in sys.argv:
    Path("result").write_text("shared")
elif "@objects" in sys.argv:
    link()
elif "instance.cpp" in sys.argv:
    text = Path("instance.cpp").read_text()
    if (HERE / "too-new").exists():
        sys.exit("ck/utility/a.hpp:170:19: error: cannot initialize a variable")
    has_instances = "/* MPerBlock */" in text
    Path("instance.o").write_bytes(
        (compile_instances if has_instances else compile_host_code)(text)
    )
