"""Calls the function in one of Inductor's shared libraries, as its autotuner does.

It runs on the emulator: `python inductor_call.py LIBRARY FOLDER`.
"""

import json
import sys
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p, create_string_buffer
from pathlib import Path

library, folder = sys.argv[1], Path(sys.argv[2])
call = json.loads((folder / "call.json").read_text())
hip = CDLL(None)


def allocate(size):
    address = c_void_p()
    hip.hipMalloc(byref(address), c_size_t(size))
    return address


def on_device(content):
    address = allocate(len(content))
    hip.hipMemcpy(address, content, c_size_t(len(content)), 1)
    return address


inputs = []
for number, is_on_host in enumerate(call["on_host"]):
    content = (folder / f"input{number}").read_bytes()
    inputs.append(create_string_buffer(content) if is_on_host else on_device(content))
output = allocate(call["output_bytes"])
sizes = [c_int(size) for size in call["sizes"]]
# The autotuner closes each library after its benchmark, and the graph then opens the winner again.
hip.dlclose(c_void_p(CDLL(library)._handle))
function = getattr(CDLL(library), call["function"])

workspace_size = c_size_t()
function(*[None] * (len(inputs) + 1), *sizes, byref(workspace_size), None, None)
if function(*inputs, output, *sizes, None, allocate(workspace_size.value), None):
    sys.exit(3)
result = create_string_buffer(call["output_bytes"])
hip.hipMemcpy(result, output, c_size_t(len(result)), 2)
(folder / "output").write_bytes(result.raw)
