"""Run a few lines of assembly text on the emulator, which takes any generation's names."""

import struct

import numpy as np

from ck_gen.compile.gpu_code import KernelArgument, KernelMetadata
from ck_gen.emulator.architectures import ARCHITECTURES, Transfer
from ck_gen.emulator.code_object import Kernel
from ck_gen.emulator.isa.program import Program
from ck_gen.emulator.launch import launch
from ck_gen.emulator.launch_state import Grid
from ck_gen.emulator.memory import DeviceMemory

POISON = 0xFFFFFFFF
WANTS_BLOCK_X, WANTS_ARGUMENTS, WAVES_OF_32 = 1 << 7, 1 << 3, 1 << 10
TWO_USER_REGISTERS = 2 << 1


def program(text, arch):
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    listing = "".join(f"\t{line} // {4 * i:012X}: 0\n" for i, line in enumerate(lines))
    return Program(listing, ARCHITECTURES[arch])


def run(body, threads=64, blocks=1, arch="gfx942", lds=None):
    """Each thread's v2, by block. v0 is the thread, v1 is four times that, and s[4:5] points to
    the result, which starts as the numbers from 100 on."""
    architecture = ARCHITECTURES[arch]
    waits = " ".join(f"{architecture.counters[kind]}(0)" for kind in Transfer)
    text = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0x0
        v_lshlrev_b32_e32 v1, 2, v0
        s_waitcnt {waits}
        {body}
        s_waitcnt {waits}
        s_mul_i32 s2, {"ttmp9" if architecture.has_block_in_trap_registers else "s2"}, {4 * threads}
        v_add_u32_e32 v1, s2, v1
        global_store_dword v1, v2, s[4:5]
        s_endpgm
    """
    arguments = [KernelArgument(0, 8, "global_buffer")]
    metadata = KernelMetadata("k", 8, lds or 4 * threads, 0, 1024, 8, args=arguments)
    wanted = WANTS_ARGUMENTS | (WAVES_OF_32 if architecture.lanes == 32 else 0)
    descriptor = struct.pack("<52xIH6x", WANTS_BLOCK_X | TWO_USER_REGISTERS, wanted)
    device = DeviceMemory()
    numbers = np.arange(100, 100 + blocks * threads, dtype=np.uint32)
    result = device.store(numbers.tobytes())
    kernel = Kernel(metadata, descriptor, program(text, arch))
    launch(kernel, Grid((blocks, 1, 1), (threads, 1, 1)), [struct.pack("<Q", result)], device)
    return device.span(result, numbers.nbytes).view(np.uint32).reshape(blocks, threads).tolist()
