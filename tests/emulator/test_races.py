"""Races on LDS, and results that are used before a wait count covers them."""

import pytest

from ck_gen.emulator.faults import KernelError
from tests.support.assembly import run

UNAWAITED_WRITE = "ds_write_b32 v1, v0"
WRITE_OWN = f"{UNAWAITED_WRITE}\ns_waitcnt lgkmcnt(0) dscnt(0)"
READ_OTHER_WAVES = "v_xor_b32_e32 v3, 0x100, v1\nds_read_b32 v2, v3"
SWAPPED = [*range(64, 128), *range(64)]


def lines(*texts):
    return "\n".join(texts)


def test_a_barrier_hands_values_from_wave_to_wave():
    assert run(lines(WRITE_OWN, "s_barrier", READ_OTHER_WAVES), 128, blocks=2) == [SWAPPED] * 2


def test_a_wave_may_read_what_it_wrote_and_all_may_read_the_same():
    assert run(lines(WRITE_OWN, "ds_read_b32 v2, v1"), 128) == [list(range(128))]
    shared = lines(WRITE_OWN, "s_barrier", "v_mov_b32_e32 v3, 4", "ds_read_b32 v2, v3")
    assert run(shared, 128) == [[1] * 128]


@pytest.mark.parametrize(
    "body", [lines(WRITE_OWN, READ_OTHER_WAVES), lines(READ_OTHER_WAVES, WRITE_OWN)]
)
def test_a_race_names_both_instructions_in_whichever_order_they_run(body):
    with pytest.raises(KernelError) as raised:
        run(body, 128, blocks=3)
    message = str(raised.value)
    assert "race on byte 256 of LDS: wave 1 writes it with `ds_write_b32 v1, v0` at 0x" in message
    assert "wave 0 reads it with `ds_read_b32 v2, v3` at 0x" in message


@pytest.mark.parametrize(
    ("arch", "barrier"),
    [("gfx942", "s_barrier"), ("gfx1201", "s_barrier_signal -1\ns_barrier_wait -1")],
)
def test_a_barrier_orders_only_the_writes_that_were_waited_for(arch, barrier):
    with pytest.raises(KernelError, match="with no wait for that before the barrier, wave 0 reads"):
        run(lines(UNAWAITED_WRITE, barrier, READ_OTHER_WAVES), 128, arch=arch)


def test_two_writes_race_only_where_they_share_a_byte():
    # The second wave writes two bytes further on than the first.
    addresses = lines(
        *("v_and_b32_e32 v3, 0xff, v1", "v_lshrrev_b32_e32 v4, 6, v0"),
        *("v_lshl_add_u32 v3, v4, 1, v3", "v_mov_b32_e32 v2, 0"),
    )
    assert run(lines(addresses, "ds_write_b16 v3, v0"), 128) == [[0] * 128]
    with pytest.raises(KernelError, match=r"race on byte [24] .* writes it .* writes it"):
        run(lines(addresses, "ds_write_b32 v3, v0"), 128)


def test_waves_that_took_different_branches_race_too():
    body = lines(
        *("v_cmp_gt_u32_e32 vcc, 64, v0", "s_cbranch_vccz 3", WRITE_OWN, "s_branch 2"),
        READ_OTHER_WAVES,
    )
    with pytest.raises(KernelError, match=r"wave 0 writes it .* wave 1 reads it"):
        run(body, 128)


@pytest.mark.parametrize("late", [0, 1])
def test_an_access_inside_a_split_barrier_is_on_both_of_its_sides(late):
    signal, wait = "s_barrier_signal -1", "s_barrier_wait -1"
    sound = [WRITE_OWN, signal, wait, READ_OTHER_WAVES]
    assert run(lines(*sound), 128, arch="gfx1201") == [SWAPPED]
    inside = [signal, WRITE_OWN, wait, READ_OTHER_WAVES]
    if not late:
        inside = [WRITE_OWN, signal, READ_OTHER_WAVES, wait]
    with pytest.raises(KernelError, match="has a race"):
        run(lines(*inside), 128, arch="gfx1201")


FIRST, SECOND = "global_load_dword v3, v1, s[4:5]", "global_load_dword v4, v1, s[4:5]"
STORE = "global_store_dword v1, v0, s[4:5]"
SCALARS = "s_load_dword s8, s[4:5], 0x0", "s_load_dword s9, s[4:5], 0x4"
USE = "v_mov_b32_e32 v2, v3"


@pytest.mark.parametrize(
    ("arch", "started", "enough", "too_little", "use"),
    [
        ("gfx942", [FIRST, SECOND], "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)", USE),
        ("gfx942", [FIRST], "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)", "v_mov_b32_e32 v3, 0"),
        ("gfx942", [FIRST], "s_waitcnt vmcnt(0)", "s_nop 0", "ds_read_b32 v3, v1"),
        ("gfx942", [FIRST, STORE], "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)", USE),
        ("gfx1100", [FIRST, STORE], "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)", USE),
        ("gfx942", SCALARS, "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)", "s_mov_b32 s10, s8"),
        (
            "gfx1201",
            [FIRST, SECOND],
            "s_wait_loadcnt_dscnt 0x100",
            "s_wait_loadcnt_dscnt 0x201",
            USE,
        ),
        ("gfx1201", ["ds_load_b32 v3, v1"], "s_wait_dscnt 0x0", "s_wait_kmcnt 0x0", USE),
    ],
    ids=[
        *("a read", "a write", "a load of another kind", "CDNA counts stores", "RDNA doesn't"),
        *("scalar loads have no order", "two counters in one", "LDS has its own counter"),
    ],
)
def test_a_result_needs_a_wait_that_covers_it(arch, started, enough, too_little, use):
    run(lines(*started, enough, use), arch=arch)
    with pytest.raises(KernelError) as raised:
        run(lines(*started, too_little, use), arch=arch)
    assert f"doesn't wait for `{started[0]}` at 0x" in str(raised.value)
    assert f"before `{use}` at 0x" in str(raised.value)


def test_a_wait_for_another_counter_leaves_only_63_loads_in_flight():
    run(lines(FIRST, *[SECOND] * 63, "s_waitcnt lgkmcnt(0)", USE))
    with pytest.raises(KernelError, match="doesn't wait"):
        run(lines(FIRST, *[SECOND] * 62, "s_waitcnt lgkmcnt(0)", USE))


def test_half_of_a_register_may_be_used_while_the_other_is_loaded():
    body = "global_load_d16_hi_b16 v2, v1, s[4:5]\nv_mov_b16_e32 v2.l, 7"
    assert run(body, arch="gfx1100")[0][:2] == [100 << 16 | 7, 101 << 16 | 7]


# Each wave loads its part of the buffer, of which the last 28 dwords are out of range.
INTO_LDS = lines(
    *("s_mov_b32 s6, 400", "s_mov_b32 s7, 0x20000", "v_readfirstlane_b32 s8, v1"),
    *("s_mov_b32 m0, s8", "buffer_load_dword v1, s[4:7], 0 offen lds"),
)
WAIT = "s_waitcnt vmcnt(0)"


def test_a_load_into_lds_hands_values_over_after_a_wait_and_a_barrier():
    found = run(lines(INTO_LDS, WAIT, "s_barrier", READ_OTHER_WAVES), 128)
    assert found == [[*range(164, 200), *[0] * 28, *range(100, 164)]]


def test_a_wait_for_a_load_into_lds_doesnt_cover_the_same_instructions_next_one():
    twice = lines("s_mov_b32 s9, 0", INTO_LDS, "s_xor_b32 s9, s9, 1", "s_cbranch_scc1 65529")
    with pytest.raises(KernelError, match="doesn't wait for `buffer_load"):
        run(lines(twice, "s_waitcnt vmcnt(1)", "ds_read_b32 v2, v1"))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (["ds_read_b32 v2, v1"], "doesn't wait for `buffer_load"),
        (["s_barrier", READ_OTHER_WAVES], "doesn't wait for `buffer_load"),
        (["s_barrier", WAIT, READ_OTHER_WAVES], "writes it with `buffer_load"),
    ],
    ids=["its own wave", "no wait", "the wait is after the barrier"],
)
def test_a_load_into_lds_writes_until_its_wave_has_waited(rest, message):
    with pytest.raises(KernelError, match=message):
        run(lines(INTO_LDS, *rest), 128)
