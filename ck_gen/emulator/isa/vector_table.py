"""The vector unit's arithmetic. arithmetic.py explains the signatures."""

import numpy as np

from ck_gen.emulator.isa import bits
from ck_gen.emulator.isa.arithmetic import COMPARISONS, FLOAT_COMPARISONS, Table, for_each_type
from ck_gen.emulator.isa.bits import fused, low_24, pair, wide
from ck_gen.emulator.memory import Array


def _with_carry(exact: Array) -> tuple[Array, Array]:
    return exact, exact >> 32 != 0


def _multiply_add_64(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """The second result is bit 64 of the exact sum: a carry, or the sign."""
    product = wide(a) * b
    total = product + c
    if total.dtype.kind == "u":
        return total, total < c
    return total, np.where((product < 0) == (c < 0), c < 0, total < 0)


def _of_lane(value: Array, lane: Array) -> Array:
    return np.take_along_axis(value, lane.astype(np.intp) % value.shape[1], axis=1)


def _quotient(estimate: Array, divisor: Array, dividend: Array) -> Array:
    """The GPU scales extreme operands first, and the emulator instead divides them directly."""
    is_plain = (np.abs(estimate) > 2.0**-100) & (np.abs(estimate) < 2.0**100)
    exact = dividend / divisor
    return np.where(is_plain, np.copysign(estimate, exact), exact)


_MOVES: Table = {
    "v_mov_b16": ("u16 = u16", lambda a: a),
    "v_mov_b32": ("u32 = u32", lambda a: a),
    "v_mov_b64": ("u64 = u64", lambda a: a),
    "v_accvgpr_read_b32": ("u32 = u32", lambda a: a),
    "v_accvgpr_write_b32": ("u32 = u32", lambda a: a),
    "v_accvgpr_mov_b32": ("u32 = u32", lambda a: a),
    # As floats, since its inputs can be negated. Their bits pass unchanged.
    "v_cndmask_b32": ("f32 = f32 f32 mask", lambda a, b, chosen: np.where(chosen, b, a)),
    "v_cndmask_b16": ("f16 = f16 f16 mask", lambda a, b, chosen: np.where(chosen, b, a)),
    "v_readlane_b32": ("u32 = u32 u32", _of_lane),
    "v_readfirstlane_b32": (
        "u32 = u32 active",
        lambda a, active: _of_lane(a, active.argmax(axis=1)[:, None]),
    ),
    "v_mbcnt_lo_u32_b32": (
        "u32 = u32 u32 lane",
        lambda a, b, lane: bits.count_ones(a & bits.low_bits(lane.clip(0, 32))) + b,
    ),
    "v_mbcnt_hi_u32_b32": (
        "u32 = u32 u32 lane",
        lambda a, b, lane: bits.count_ones(a & bits.low_bits(lane.clip(32) - 32)) + b,
    ),
}

_BITS: Table = {
    "v_not_b32": ("u32 = u32", lambda a: ~a),
    "v_and_b32": ("u32 = u32 u32", lambda a, b: a & b),
    "v_or_b32": ("u32 = u32 u32", lambda a, b: a | b),
    "v_xor_b32": ("u32 = u32 u32", lambda a, b: a ^ b),
    "v_xnor_b32": ("u32 = u32 u32", lambda a, b: ~(a ^ b)),
    "v_not_b16": ("u16 = u16", lambda a: ~a),
    "v_and_b16": ("u16 = u16 u16", lambda a, b: a & b),
    "v_or_b16": ("u16 = u16 u16", lambda a, b: a | b),
    "v_xor_b16": ("u16 = u16 u16", lambda a, b: a ^ b),
    "v_xor3_b32": ("u32 = u32 u32 u32", lambda a, b, c: a ^ b ^ c),
    "v_bitop3_b16": ("u16.half = u16 u16 u16 bitop3", bits.by_truth_table),
    "v_bitop3_b32": ("u32 = u32 u32 u32 bitop3", bits.by_truth_table),
    "v_or3_b32": ("u32 = u32 u32 u32", lambda a, b, c: a | b | c),
    "v_and_or_b32": ("u32 = u32 u32 u32", lambda a, b, c: (a & b) | c),
    "v_lshl_or_b32": ("u32 = u32 u32 u32", lambda a, n, c: (a << (n & 31)) | c),
    "v_lshlrev_b16": ("u16 = u16 u16", lambda n, a: a << (n & 15)),
    "v_lshlrev_b32": ("u32 = u32 u32", lambda n, a: a << (n & 31)),
    "v_lshlrev_b64": ("u64 = u32 u64", lambda n, a: a << (n & 63)),
    "v_lshrrev_b16": ("u16 = u16 u16", lambda n, a: a >> (n & 15)),
    "v_lshrrev_b32": ("u32 = u32 u32", lambda n, a: a >> (n & 31)),
    "v_lshrrev_b64": ("u64 = u32 u64", lambda n, a: a >> (n & 63)),
    "v_ashrrev_i16": ("i16 = i16 i16", lambda n, a: a >> (n & 15)),
    "v_ashrrev_i32": ("i32 = i32 i32", lambda n, a: a >> (n & 31)),
    "v_ashrrev_i64": ("i64 = i32 i64", lambda n, a: a >> (n & 63)),
    **for_each_type(
        "v_bfe_T", "u32 i32", "T = T u32 u32", lambda a, at, n: bits.field(a, at & 31, n & 31)
    ),
    "v_bfi_b32": ("u32 = u32 u32 u32", lambda chosen, a, b: (chosen & a) | (~chosen & b)),
    "v_bfrev_b32": ("u32 = u32", bits.reversed_bits),
    "v_bcnt_u32_b32": ("u32 = u32 u32", lambda a, b: bits.count_ones(a) + b),
    "v_ffbh_u32": ("i32 = u32", bits.leading_zeros),
    "v_ffbl_b32": ("i32 = u32", bits.trailing_zeros),
    "v_alignbit_b32": ("u32 = u32 u32 u32", lambda a, b, n: pair(b, a, np.uint32) >> (n & 31)),
    "v_perm_b32": ("u32 = u32 u32 u32", bits.permute_bytes),
    "v_pack_b32_f16": ("u32 = f16 f16", lambda a, b: pair(a, b, np.float16)),
}

_SUMS_AND_PRODUCTS: Table = {
    **for_each_type("v_add_T", "u16 i16 u32 i32 f16 f32 f64", "T = T T", lambda a, b: a + b),
    **for_each_type("v_sub_T", "u16 i16 u32 i32 f16 f32", "T = T T", lambda a, b: a - b),
    **for_each_type("v_subrev_T", "u16 u32 f16 f32", "T = T T", lambda a, b: b - a),
    **for_each_type("v_mul_T", "f16 f32 f64", "T = T T", lambda a, b: a * b),
    **for_each_type("v_mul_lo_T", "u16 u32", "T = T T", lambda a, b: a * b),
    **for_each_type("v_mul_hi_T", "u32 i32", "T = T T", lambda a, b: (wide(a) * b) >> 32),
    "v_add3_u32": ("u32 = u32 u32 u32", lambda a, b, c: a + b + c),
    "v_xad_u32": ("u32 = u32 u32 u32", lambda a, b, c: (a ^ b) + c),
    "v_add_lshl_u32": ("u32 = u32 u32 u32", lambda a, b, n: (a + b) << (n & 31)),
    "v_lshl_add_u32": ("u32 = u32 u32 u32", lambda a, n, c: (a << (n & 31)) + c),
    "v_lshl_add_u64": ("u64 = u64 u32 u64", lambda a, n, c: (a << (n & 7)) + c),
    "v_add_co_u32": ("u32 mask = u32 u32", lambda a, b: _with_carry(wide(a) + b)),
    "v_sub_co_u32": ("u32 mask = u32 u32", lambda a, b: _with_carry(wide(a) - b)),
    "v_subrev_co_u32": ("u32 mask = u32 u32", lambda a, b: _with_carry(wide(b) - a)),
    "v_addc_co_u32": ("u32 mask = u32 u32 mask", lambda a, b, c: _with_carry(wide(a) + b + c)),
    "v_subb_co_u32": ("u32 mask = u32 u32 mask", lambda a, b, c: _with_carry(wide(a) - b - c)),
    "v_subbrev_co_u32": ("u32 mask = u32 u32 mask", lambda a, b, c: _with_carry(wide(b) - a - c)),
    "v_mul_u32_u24": ("u32 = u32 u32", lambda a, b: low_24(a) * low_24(b)),
    "v_mul_i32_i24": ("i32 = i32 i32", lambda a, b: low_24(a) * low_24(b)),
    "v_mul_hi_u32_u24": ("u32 = u32 u32", lambda a, b: (low_24(a) * low_24(b)) >> 32),
    "v_mul_hi_i32_i24": ("i32 = i32 i32", lambda a, b: (low_24(a) * low_24(b)) >> 32),
    "v_mad_u32_u24": ("u32 = u32 u32 u32", lambda a, b, c: low_24(a) * low_24(b) + c),
    "v_mad_i32_i24": ("i32 = i32 i32 i32", lambda a, b, c: low_24(a) * low_24(b) + c),
    "v_mad_legacy_u16": ("u16 = u16 u16 u16", lambda a, b, c: a * b + c),
    **for_each_type("v_mad_T", "u16 i16", "T.half = T T T", lambda a, b, c: a * b + c),
    "v_mad_u32_u16": ("u32 = u16 u16 u32", lambda a, b, c: wide(a) * b + c),
    "v_mad_i32_i16": ("i32 = i16 i16 i32", lambda a, b, c: wide(a) * b + c),
    "v_mad_u64_u32": ("u64 mask = u32 u32 u64", _multiply_add_64),
    "v_mad_i64_i32": ("i64 mask = i32 i32 i64", _multiply_add_64),
    **for_each_type("v_fma_T", "f32 f64", "T = T T T", fused),
    **for_each_type("v_fmac_T", "f16 f32 f64", "T = T T old", fused),
    "v_fma_f16": ("f16.half = f16 f16 f16", fused),
    **for_each_type("v_fmaak_T", "f16 f32", "T = T T T", fused),
    **for_each_type("v_fmamk_T", "f16 f32", "T = T T T", fused),
    "v_dot2_f32_f16": ("f32 = f16x2 f16x2 f32", lambda a, b, c: bits.dot(a, b, c, np.float16)),
    "v_dot2c_f32_f16": ("f32 = f16x2 f16x2 old", lambda a, b, c: bits.dot(a, b, c, np.float16)),
    "v_madak_f32": ("f32 = f32 f32 f32", lambda a, b, c: a * b + c),
    "v_madmk_f32": ("f32 = f32 f32 f32", lambda a, b, c: a * b + c),
    "v_mad_f32": ("f32 = f32 f32 f32", lambda a, b, c: a * b + c),
    "v_mac_f32": ("f32 = f32 f32 old", lambda a, b, c: a * b + c),
}

_FUNCTIONS: Table = {
    **for_each_type("v_min_T", "u16 i16 u32 i32 f16 f32 f64", "T = T T", np.fmin),
    **for_each_type("v_max_T", "u16 i16 u32 i32 f16 f32 f64", "T = T T", np.fmax),
    **for_each_type(
        "v_min3_T", "u32 i32 f32", "T = T T T", lambda a, b, c: np.fmin(np.fmin(a, b), c)
    ),
    **for_each_type(
        "v_max3_T", "u32 i32 f32", "T = T T T", lambda a, b, c: np.fmax(np.fmax(a, b), c)
    ),
    **for_each_type(
        "v_minmax_T", "u32 i32 f32", "T = T T T", lambda a, b, c: np.fmax(np.fmin(a, b), c)
    ),
    **for_each_type(
        "v_maxmin_T", "u32 i32 f32", "T = T T T", lambda a, b, c: np.fmin(np.fmax(a, b), c)
    ),
    **for_each_type("v_med3_T", "u32 i32 f32", "T = T T T", bits.median),
    **for_each_type("v_med3_T", "u16 i16 f16", "T.half = T T T", bits.median),
    **for_each_type("v_rcp_T", "f16 f32", "T = T", np.reciprocal),
    "v_rcp_iflag_f32": ("f32 = f32", np.reciprocal),
    "v_sqrt_f32": ("f32 = f32", np.sqrt),
    "v_rsq_f32": ("f32 = f32", lambda a: 1 / np.sqrt(wide(a))),
    **for_each_type("v_exp_T", "f16 f32", "T = T", np.exp2),
    **for_each_type("v_log_T", "f16 f32", "T = T", np.log2),
    **for_each_type("v_ldexp_T", "f32 f64", "T = T i32", np.ldexp),
    **for_each_type("v_frexp_mant_T", "f32 f64", "T = T", lambda a: np.frexp(a)[0]),
    **for_each_type("v_frexp_exp_i32_T", "f32 f64", "i32 = T", lambda a: np.frexp(a)[1]),
    "v_trunc_f32": ("f32 = f32", np.trunc),
    "v_floor_f32": ("f32 = f32", np.floor),
    "v_ceil_f32": ("f32 = f32", np.ceil),
    "v_rndne_f32": ("f32 = f32", np.rint),
    # The three steps of a division.
    "v_div_scale_f32": ("f32 mask = f32 f32 f32", lambda a, *_: (a, np.zeros((1, 1), bool))),
    "v_div_fmas_f32": (
        "f32 = f32 f32 f32 vcc",
        lambda a, b, c, scaled: fused(a, b, c) * 2.0 ** (32 * scaled),
    ),
    "v_div_fixup_f32": ("f32 = f32 f32 f32", _quotient),
}


def _comparisons(prefix: str, result: str) -> Table:
    table = for_each_type(f"{prefix}_class_T", "f16 f32", f"{result} = T u32", bits.is_of_class)
    for name, compare in COMPARISONS.items():
        table |= for_each_type(
            f"{prefix}_{name}_T", "u16 i16 u32 i32 u64 i64", f"{result} = T T", compare
        )
    for name, compare in FLOAT_COMPARISONS.items():
        table |= for_each_type(f"{prefix}_{name}_T", "f16 f32 f64", f"{result} = T T", compare)
    return table


VECTOR = _MOVES | _BITS | _SUMS_AND_PRODUCTS | _FUNCTIONS
VECTOR |= _comparisons("v_cmp", "mask") | _comparisons("v_cmpx", "active")
