"""Small kernels in assembly text, for what compiled ones never do."""

import numpy as np
import pytest

from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.memory import DeviceMemory
from tests.support.assembly import POISON, run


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
        s_waitcnt vmcnt(0)
        v_add_u32_e32 v2, v2, v3
    """
    assert run(body) == [[100 + 101, 101 + 102, 102, *[0] * 61]]


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
def test_the_waves_offset_counts_towards_a_buffers_range_and_never_wraps(arch):
    def loaded(waves_offset, lanes_offset):
        body = f"""
            s_mov_b32 s6, 16
            s_mov_b32 s7, {"0x20000" if arch == "gfx942" else "0x31004000"}
            s_mov_b32 s8, {waves_offset}
            v_add_u32_e32 v3, {lanes_offset}, v1
            buffer_load_dword v2, v3, s[4:7], s8 offen
        """
        return run(body, arch=arch)[0][:4]

    assert loaded(8, 0) == [102, 103, 0, 0]
    assert loaded(8, -8) == [0, 0, 102, 103]


@pytest.mark.parametrize(("arch", "expected"), [("gfx942", 0.5), ("gfx950", 1.0), ("gfx1201", 1.0)])
def test_the_same_instruction_reads_each_gpus_own_fp8(arch, expected):
    body = "v_mov_b32_e32 v2, 0x38\nv_cvt_f32_fp8_e32 v2, v2\nv_mul_f32_e32 v2, 4.0, v2"
    assert run(f"{body}\nv_cvt_u32_f32_e32 v2, v2", arch=arch) == [[4 * expected] * 64]


@pytest.mark.parametrize(("arch", "expected"), [("gfx942", 3), ("gfx1100", 0xFFFF0003)])
def test_only_rdna_keeps_the_high_half_of_a_register(arch, expected):
    assert run("v_add_u16_e32 v2, 1, 2", arch=arch) == [[expected] * 64]


def test_gfx12_converts_the_byte_that_it_selects():
    body = "v_mov_b32_e32 v2, 0x3800\nv_cvt_f32_fp8_e64 v2, v2 byte_sel:1\nv_cvt_u32_f32_e32 v2, v2"
    assert run(body, arch="gfx1201") == [[1] * 64]


def test_both_of_a_pair_read_before_either_writes():
    body = "v_mov_b32_e32 v3, 7\nv_dual_mov_b32 v3, v0 :: v_dual_mov_b32 v2, v3"
    assert run(body, arch="gfx1100") == [[7] * 64]


@pytest.mark.parametrize(("name", "other_row"), [("permlane16", 0), ("permlanex16", 16)])
def test_each_lane_takes_the_lane_that_its_selector_names(name, other_row):
    # The selectors of lanes 0 to 15, four bits each, count down from 15.
    body = f"s_mov_b32 s8, 0x89abcdef\ns_mov_b32 s9, 0x1234567\nv_{name}_b32 v2, v0, s8, s9"
    assert run(body, arch="gfx1100") == [[lane ^ 15 ^ other_row for lane in range(64)]]


@pytest.mark.parametrize(("form", "total"), [(2, 7.5), (3, 28.0)], ids=["fp6", "bf6"])
def test_a_value_of_six_bits_may_lie_in_two_registers(form, total):
    # Value 5 is bits 30 to 35. In A it is the largest number, and in B an fp6 of 1.
    body = [f"v_mov_b32_e32 v{number}, 0" for number in range(4, 16)]
    body += [
        *("v_mov_b32_e32 v4, 0xc0000000", "v_mov_b32_e32 v5, 7", "v_mov_b32_e32 v11, 2"),
        f"v_mfma_f32_16x16x128_f8f6f4 v[4:7], v[4:9], v[10:15], 0 cbsz:{form} blgp:2",
        "v_cvt_u32_f32_e32 v2, v4",
    ]
    assert run("\n".join(body), arch="gfx950") == [[4 * total] * 64]


@pytest.mark.parametrize(
    ("load", "dtype", "bit"),
    [("global_load_tr_b128 v[4:7]", np.uint16, 3), ("global_load_tr_b64 v[4:5]", np.uint8, 2)],
)
def test_a_transposing_load_gives_each_lane_a_column(load, dtype, bit):
    # One bit of a lane's number says which 8 of 16 columns it reads, and the others which row.
    body = f"""
        v_and_b32_e32 v3, 15, v0
        v_bfe_u32 v4, v3, {bit}, 1
        v_lshrrev_b32_e32 v5, {bit + 1}, v3
        v_and_b32_e32 v3, {2**bit - 1}, v3
        v_lshl_add_u32 v3, v5, {bit}, v3
        v_lshl_add_u32 v3, v3, 1, v4
        v_mul_u32_u24_e32 v3, {8 * dtype().itemsize}, v3
        {load}, v3, s[4:5]
        s_wait_loadcnt 0x0
        s_barrier_signal -1
        s_barrier_wait -1
        v_mov_b32_e32 v2, v5
    """
    matrix = np.arange(100, 164, dtype=np.uint32).view(dtype)[:128].reshape(8, 16)
    second_registers = matrix.T.copy().view(np.uint32)[:, 1].tolist()
    assert run(body, arch="gfx1201") == [second_registers * 4]


def test_a_block_may_have_only_the_lds_of_its_gpu():
    assert run("v_mov_b32_e32 v2, lit(0x1)", arch="gfx950", lds=160 << 10) == [[1] * 64]
    with pytest.raises(KernelError, match="more than the GPU's 65536 bytes of LDS"):
        run("s_nop 0", lds=160 << 10)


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
        "v_mov_b32_e32 v2, src_execz",
        "v_mfma_f32_32x32x4f16 a[0:31], v[0:1], v[0:1], 0",
        "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[0:1], 0 blgp:1",
        "buffer_load_dword v2, v1, s[4:7], 0 idxen",
        "buffer_load_ushort v1, s[4:7], 0 offen lds",
        "global_atomic_add v2, v1, v0, s[4:5] sc0",
        "ds_read_u16_d16 v2, v1",
        "v_cvt_f32_bf16_e32 v2, 1.0",
        "v_dot2c_f32_f16_e32 v2, 1.0, v3",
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
