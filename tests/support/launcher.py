"""A generated launcher whose instances only record their calls, so g++ can build it at once."""

import ctypes
import re
import runpy

from tools.support.paths import MINI_HIP, ROOT
from tools.support.toolchain import run

# These are the wheel's types, so each test also holds them against launch.h.
TYPES = runpy.run_path(str(ROOT / "ck_gen/torch_package/runtime/_library.py"))
GemmCall, ConvCall, Status = TYPES["GemmCall"], TYPES["ConvCall"], TYPES["Status"]
OK, INVALID, UNSERVED, NEEDS_WORKSPACE = range(4)
A, B, C, WORKSPACE = (number << 44 for number in range(1, 5))
"""Addresses, which nothing reads."""

_RECORDER = """
#include "ck_gen/launcher.hpp"
extern "C" { void (*record)(const char*, const void*); }
using namespace ck_gen::launcher;
template <class Call> Answer answer(const char* name, const Call& call, Step step, size_t bytes = 0)
{
    if(step == Step::run) record(name, &call);
    return {nullptr, bytes};
}
"""
_INSTANCE = """namespace ck_gen::detail { Answer launch_%s(const %s::Call& call, Step step)
{ return answer("%s", call, step); } }
"""
_ADDER = """namespace ck_gen::launcher::gemm { Answer %s(const Call& call, Step step)
{ return answer("add", call, step, call.parts * call.m * call.n * 4); } }
"""


class RecordingLauncher:
    def __init__(self, library):
        table = (library / "src/launcher_table.cpp").read_text()
        instances = re.findall(r"Answer launch_(\w+)\(const launcher::(\w+)", table)
        (library / "recorder.cpp").write_text(
            _RECORDER
            + "".join(_INSTANCE % (id_, kind, id_) for id_, kind in instances)
            + "".join(_ADDER % name for name in set(re.findall(r"add_parts_\w+", table)))
        )
        sources = "src/launcher.cpp", "src/launcher_table.cpp", "recorder.cpp"
        options = "-std=c++20", "-Wall", "-Werror", "-shared", "-fPIC", "-fno-gnu-unique"
        run("c++", *options, "-Iinclude", f"-I{MINI_HIP}", *sources, "-o", "a.so", cwd=library)
        self._library = ctypes.CDLL(str(library / "a.so"))

    def function(self, name):
        function = self._library[f"ck_gen_{name}"]
        function.restype = Status
        return function

    def choose(self, call):
        """The choice, or the code and the message."""
        choice = TYPES["_Choice"]()
        status = self.function(f"choose_{call.op}")(ctypes.byref(call), ctypes.byref(choice))
        return choice if status.code == OK else (status.code, status.message.decode())

    def launches(self, call):
        """The id and the call of each launch, or the code and the message."""
        launches = []

        @ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(type(call)))
        def record(name, own):
            launches.append((name.decode(), type(call).from_buffer_copy(own.contents)))

        pointer = ctypes.c_void_p.in_dll(self._library, "record")
        pointer.value = ctypes.cast(record, ctypes.c_void_p).value
        status = self.function(call.op)(ctypes.byref(call))
        assert status.code == OK or launches == []
        return launches if status.code == OK else (status.code, status.message.decode())


def gemm(m, n, k, dtype="bf16", layout="rcr", **members):
    """Without gaps, unless `members` such as `a_ld` say otherwise."""
    call = GemmCall(dtype.encode(), layout.encode(), m, n, k, 1)
    for tensor, data, sides, letter in zip(
        (call.a, call.b, call.c), (A, B, C), ((m, k), (k, n), (m, n)), layout, strict=True
    ):
        tensor.data, tensor.ld, tensor.batch_stride = (
            data,
            sides[letter == "r"],
            sides[0] * sides[1],
        )
    for name, value in members.items():
        tensor, _, member = name.rpartition("_")
        owner, own = (call, name) if hasattr(call, name) else (getattr(call, tensor), member)
        setattr(owner, own, value)
    return call
