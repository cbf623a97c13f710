"""Small kernels in assembly text, for what compiled ones never do."""

import struct

import numpy as np
import pytest

from ck_gen.compile.gpu_code import KernelArgument, KernelMetadata
from ck_gen.emulator.code_object import Kernel
from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.isa.program import Program
from ck_gen.emulator.launch import launch
from ck_gen.emulator.launch_state import Grid
from ck_gen.emulator.memory import DeviceMemory

POISON = 0xFFFFFFFF
WANTS_BLOCK_X, WANTS_ARGUMENTS = 1 << 7, 1 << 3


def run(body, threads=64, blocks=1):
    """Each thread's v2, by block. v0 is the thread, v1 is four times that, and s[4:5] points to
    the result, which starts as the numbers from 100 on."""
    text = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0x0
        v_lshlrev_b32_e32 v1, 2, v0
        {body}
        s_mul_i32 s2, s2, {4 * threads}
        v_add_u32_e32 v1, s2, v1
        global_store_dword v1, v2, s[4:5]
        s_endpgm
    """
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    listing = "".join(f"\t{line} // {4 * i:012X}: 0\n" for i, line in enumerate(lines))
    metadata = KernelMetadata(
        "k", 8, 4 * threads, 0, 1024, 8, args=[KernelArgument(0, 8, "global_buffer")]
    )
    descriptor = struct.pack("<52xIH6x", WANTS_BLOCK_X, WANTS_ARGUMENTS)
    device = DeviceMemory()
    numbers = np.arange(100, 100 + blocks * threads, dtype=np.uint32)
    result = device.store(numbers.tobytes())
    kernel = Kernel(metadata, descriptor, Program(listing))
    launch(kernel, Grid((blocks, 1, 1), (threads, 1, 1)), [struct.pack("<Q", result)], device)
    return device.span(result, numbers.nbytes).view(np.uint32).reshape(blocks, threads).tolist()


@pytest.mark.parametrize(
    "body", ["s_nop 0", "v_mov_b32_e32 v2, s20", "v_accvgpr_read_b32 v2, a0", "ds_read_b32 v2, v1"]
)
def test_registers_and_lds_start_poisoned(body):
    assert run(body) == [[POISON] * 64]


def test_a_far_jump_skips_what_lies_between():
    body = """
        v_mov_b32_e32 v2, 1
        s_getpc_b64 s[8:9]
        s_add_u32 s8, s8, 0x10
        s_addc_u32 s9, s9, 0
        s_setpc_b64 s[8:9]
        v_mov_b32_e32 v2, 2
    """
    assert run(body) == [[1] * 64]


def test_an_address_outside_the_constants_is_not_guessed_at():
    with pytest.raises(NotEmulatedError, match="calls and global variables"):
        run("s_getpc_b64 s[8:9]\ns_add_u32 s8, s8, 0x1000")


@pytest.mark.parametrize("writer", [0, 1])
def test_a_missing_barrier_shows_whichever_wave_writes(writer):
    def handed_over(barrier):
        body = f"""
            ds_write_b32 v1, v0
            {barrier}
            v_mov_b32_e32 v3, {256 * writer}
            ds_read_b32 v2, v3
        """
        return {value for block in run(body, threads=128, blocks=2) for value in block}

    assert handed_over("s_barrier") == {64 * writer}
    assert handed_over("s_nop 0") == {64 * writer, POISON}


def test_blocks_take_their_own_branches():
    body = """
        v_mov_b32_e32 v2, 7
        s_cmp_eq_u32 s2, 1
        s_cbranch_scc0 1
        v_mov_b32_e32 v2, 8
    """
    assert run(body, blocks=3) == [[7] * 64, [8] * 64, [7] * 64]


def test_a_buffer_gives_zero_for_each_dword_past_its_range():
    body = """
        s_mov_b32 s6, 12
        s_mov_b32 s7, 0x20000
        buffer_load_dwordx2 v[2:3], v1, s[4:7], 0 offen
        v_add_u32_e32 v2, v2, v3
    """
    assert run(body) == [[100 + 101, 101 + 102, 102, *[0] * 61]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "global_load_dword v2, v1, s[4:5] offset:4",
            "4 bytes at offset 256 of an allocation of 256",
        ),
        ("global_store_byte v1, v2, s[4:5] offset:-1", "1 bytes at offset -1 of an allocation"),
        ("global_load_dword v2, v[4:5], off", "which is in no allocation"),
        (
            "s_mov_b32 s6, 999\ns_mov_b32 s7, 0\nbuffer_load_dword v2, v1, s[4:7], 4 offen",
            "offset 256",
        ),
        ("ds_read_b32 v2, v1 offset:4", "at offset 256 of LDS, which has 256"),
        ("s_trap 2", "traps"),
    ],
)
def test_what_no_gpu_allows_is_an_error_that_names_the_instruction(body, message):
    with pytest.raises(KernelError, match=message) as raised:
        run(body)
    assert body.splitlines()[-1] in str(raised.value)


@pytest.mark.parametrize(
    "body",
    [
        "v_sad_u8 v2, v0, v0, v0",
        "v_add_u32_e64 v2, v0, v0 clamp",
        "v_mul_f32_e64 v2, v0, v0 mul:2",
        "v_mov_b32_dpp v2, v0 row_shr:1 row_mask:0xf bank_mask:0xf",
        "v_mov_b32_e32 v2, src_shared_base",
        "v_mfma_f32_32x32x4f16 a[0:31], v[0:1], v[0:1], 0",
        "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[0:1], 0 blgp:1",
        "buffer_load_dword v2, v1, s[4:7], 0 idxen",
        "buffer_load_dword v1, s[4:7], 0 offen lds",
        "global_atomic_add v2, v1, v0, s[4:5] sc0",
        "ds_read_u16_d16 v2, v1",
        "s_branch 100",
    ],
)
def test_what_is_unknown_is_never_guessed(body):
    with pytest.raises(NotEmulatedError) as raised:
        run(body)
    assert body in str(raised.value)


def test_freed_memory_is_gone_and_the_rest_stays():
    device = DeviceMemory()
    first, second = device.store(b"first"), device.store(b"second")
    device.free(first)
    assert device.span(second, 6).tobytes() == b"second"
    with pytest.raises(KernelError, match="in no allocation"):
        device.span(first, 1)
