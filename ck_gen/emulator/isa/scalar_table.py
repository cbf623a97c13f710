"""The scalar unit's arithmetic. arithmetic.py explains the signatures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ck_gen.emulator.isa.arithmetic import COMPARISONS, FLOAT_COMPARISONS, Table, for_each_type
from ck_gen.emulator.isa.bits import (
    count_ones,
    field,
    leading_zeros,
    low_bits,
    reversed_bits,
    trailing_zeros,
    wide,
)
from ck_gen.emulator.isa.conversion_table import CONVERSIONS
from ck_gen.emulator.isa.vector_table import VECTOR
from ck_gen.emulator.memory import Array


def _with_nonzero(function: Callable[..., Array]) -> Callable[..., tuple[Array, Array]]:
    """Most instructions set SCC if their result is not zero."""

    def both(*inputs: Array) -> tuple[Array, Array]:
        result = function(*inputs)
        return result, result != 0

    return both


def _with_overflow(exact: Array, dtype: type[Any]) -> tuple[Array, Array]:
    return exact, exact.astype(dtype) != exact


def _saving_exec(function: Callable[..., Array]) -> Callable[..., tuple[Array, Array, Array]]:
    return lambda value, old: (old, function(value, old), function(value, old) != 0)


_LOGIC: dict[str, Callable[..., Array]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}

_INTEGERS: Table = {
    "s_mov_b32": ("u32 = u32", lambda a: a),
    "s_mov_b64": ("u64 = u64", lambda a: a),
    "s_movk_i32": ("i32 = i16", lambda a: a),
    "s_sext_i32_i8": ("i32 = i8", lambda a: a),
    "s_sext_i32_i16": ("i32 = i16", lambda a: a),
    "s_cselect_b32": ("u32 = u32 u32 scc", lambda a, b, scc: np.where(scc, a, b)),
    "s_cselect_b64": ("u64 = u64 u64 scc", lambda a, b, scc: np.where(scc, a, b)),
    # Sums and products.
    "s_add_i32": ("i32 scc = i32 i32", lambda a, b: _with_overflow(wide(a) + b, np.int32)),
    "s_sub_i32": ("i32 scc = i32 i32", lambda a, b: _with_overflow(wide(a) - b, np.int32)),
    "s_addk_i32": ("i32 scc = old i16", lambda a, b: _with_overflow(wide(a) + b, np.int32)),
    "s_add_u32": ("u32 scc = u32 u32", lambda a, b: _with_overflow(wide(a) + b, np.uint32)),
    "s_sub_u32": ("u32 scc = u32 u32", lambda a, b: _with_overflow(wide(a) - b, np.uint32)),
    "s_addc_u32": (
        "u32 scc = u32 u32 scc",
        lambda a, b, c: _with_overflow(wide(a) + b + c, np.uint32),
    ),
    "s_subb_u32": (
        "u32 scc = u32 u32 scc",
        lambda a, b, c: _with_overflow(wide(a) - b - c, np.uint32),
    ),
    "s_add_u64": ("u64 = u64 u64", lambda a, b: a + b),
    "s_sub_u64": ("u64 = u64 u64", lambda a, b: a - b),
    "s_mul_u64": ("u64 = u64 u64", lambda a, b: a * b),
    "s_mul_i32": ("i32 = i32 i32", lambda a, b: a * b),
    "s_mulk_i32": ("i32 = old i16", lambda a, b: a * b),
    "s_mul_hi_i32": ("i32 = i32 i32", lambda a, b: (wide(a) * b) >> 32),
    "s_mul_hi_u32": ("u32 = u32 u32", lambda a, b: (wide(a) * b) >> 32),
    "s_abs_i32": ("i32 scc = i32", _with_nonzero(np.abs)),
    **{
        f"s_lshl{n}_add_u32": (
            "u32 scc = u32 u32",
            lambda a, b, n=n: _with_overflow((wide(a) << n) + b, np.uint32),
        )
        for n in (1, 2, 3, 4)
    },
    **{
        f"s_min_{t}": (f"{t} scc = {t} {t}", lambda a, b: (np.minimum(a, b), a < b))
        for t in ("i32", "u32")
    },
    **{
        f"s_max_{t}": (f"{t} scc = {t} {t}", lambda a, b: (np.maximum(a, b), a > b))
        for t in ("i32", "u32")
    },
    # Bits.
    "s_not_b32": ("u32 scc = u32", _with_nonzero(np.invert)),
    "s_not_b64": ("u64 scc = u64", _with_nonzero(np.invert)),
    "s_lshl_b32": ("u32 scc = u32 u32", _with_nonzero(lambda a, n: a << (n & 31))),
    "s_lshl_b64": ("u64 scc = u64 u32", _with_nonzero(lambda a, n: a << (n & 63))),
    "s_lshr_b32": ("u32 scc = u32 u32", _with_nonzero(lambda a, n: a >> (n & 31))),
    "s_lshr_b64": ("u64 scc = u64 u32", _with_nonzero(lambda a, n: a >> (n & 63))),
    "s_ashr_i32": ("i32 scc = i32 i32", _with_nonzero(lambda a, n: a >> (n & 31))),
    "s_ashr_i64": ("i64 scc = i64 i32", _with_nonzero(lambda a, n: a >> (n & 63))),
    **{
        f"s_bfe_{t}": (
            f"{t} scc = {t} u32",
            _with_nonzero(lambda a, at: field(a, at & 31, np.minimum((at >> 16) & 127, 32))),
        )
        for t in ("i32", "u32")
    },
    "s_bfe_i64": (
        "i64 scc = i64 u32",
        _with_nonzero(lambda a, at: field(a, at & 63, (at >> 16) & 127)),
    ),
    "s_bfm_b32": ("u32 = u32 u32", lambda width, offset: low_bits(width & 31) << (offset & 31)),
    "s_bitset0_b32": ("u32 = old u32", lambda a, n: a & ~(1 << (n & 31))),
    "s_bitset1_b32": ("u32 = old u32", lambda a, n: a | (1 << (n & 31))),
    "s_brev_b32": ("u32 = u32", reversed_bits),
    "s_bcnt1_i32_b32": ("u32 scc = u32", _with_nonzero(count_ones)),
    "s_bcnt1_i32_b64": ("u32 scc = u64", _with_nonzero(count_ones)),
    "s_ff1_i32_b64": ("i32 = u64", trailing_zeros),
    "s_flbit_i32_b32": ("i32 = u32", leading_zeros),
    "s_ff1_i32_b32": ("i32 = u32", trailing_zeros),
    "s_pack_lh_b32_b16": ("u32 = u32 u32", lambda a, b: (a & 0xFFFF) | (b & 0xFFFF0000)),
    "s_pack_hl_b32_b16": ("u32 = u32 u32", lambda a, b: (a >> 16) | (b << 16)),
    "s_pack_hh_b32_b16": ("u32 = u32 u32", lambda a, b: (a >> 16) | (b & 0xFFFF0000)),
    "s_pack_ll_b32_b16": ("u32 = u32 u32", lambda a, b: (a & 0xFFFF) | (b << 16)),
    **{
        f"s_{name}_b{n}": (f"u{n} scc = u{n} u{n}", _with_nonzero(function))
        for name, function in _LOGIC.items()
        for n in (32, 64)
    },
    **{
        f"s_{name}_saveexec_b{n}": (f"u{n} {mask} scc = u{n} {mask}", _saving_exec(function))
        for name, function in _LOGIC.items()
        for n, mask in ((32, "exec_lo"), (64, "exec"))
    },
    # Comparisons. The scalar unit calls "not equal" `lg`.
    "s_bitcmp0_b32": ("scc = u32 u32", lambda a, n: ~(a >> (n & 31)) & 1),
    "s_bitcmp1_b32": ("scc = u32 u32", lambda a, n: (a >> (n & 31)) & 1),
    **{
        f"s_cmp_{name.replace('ne', 'lg')}_{t}": (f"scc = {t} {t}", compare)
        for name, compare in COMPARISONS.items()
        for t in ("i32", "u32")
    },
    "s_cmp_eq_u64": ("scc = u64 u64", np.equal),
    "s_cmp_lg_u64": ("scc = u64 u64", np.not_equal),
    **{
        f"s_cmpk_{name.replace('ne', 'lg')}_{kind}32": (f"scc = {kind}32 {kind}16", compare)
        for name, compare in COMPARISONS.items()
        for kind in "iu"
    },
}

# From gfx1150 on, the scalar unit does these with floats as the vector unit does.
_AS_VECTORS = """add_f32 sub_f32 mul_f32 min_f32 max_f32 fmac_f32 fmaak_f32 fmamk_f32 ceil_f32
    floor_f32 trunc_f32 rndne_f32 add_f16 sub_f16 mul_f16 min_f16 max_f16 fmac_f16 cvt_f32_i32
    cvt_f32_u32 cvt_i32_f32 cvt_u32_f32 cvt_f16_f32 cvt_f32_f16"""


def _floats() -> Table:
    vector = VECTOR | CONVERSIONS
    table = {f"s_{name}": vector[f"v_{name}"] for name in _AS_VECTORS.split()}
    for name, compare in FLOAT_COMPARISONS.items():
        table |= for_each_type(f"s_cmp_{name}_T", "f16 f32", "scc = T T", compare)
    return table


SCALAR = _INTEGERS | _floats()
