"""RDNA has new names for many instructions. The tables know each under its name on CDNA."""

import functools
import re

_RENAMED = {
    r"(_(e32|e64|sdwa|dpp))+$": "",  # the encoding
    r"^v_(?:s|dual)_": "v_",  # the same, into a scalar register or as one of a pair
    r"^ds_load": "ds_read",
    r"^ds_store": "ds_write",
    r"^(ds_\w+)_2addr_stride64": r"\g<1>2st64",
    r"^(ds_\w+)_2addr": r"\g<1>2",
    r"^(\w+_(?:load|store))_d16(_hi)?_([iub]\d+)$": r"\1_\3_d16\2",
    r"_atomic_add_u32$": "_atomic_add",
    r"^(v_(?:add|sub|subrev))_nc_": r"\1_",
    r"^v_add_co_ci_": "v_addc_co_",
    r"^v_sub(rev)?_co_ci_": r"v_subb\1_co_",
    r"^v_mad_co_": "v_mad_",
    r"^s_add_co_ci_": "s_addc_",
    r"^s_sub_co_ci_": "s_subb_",
    r"^(s_(?:add|addk|sub))_(?:co|nc)_": r"\1_",
    r"^(s_(?:and|or))_not1_": r"\1n2_",
    r"_num_(f\d+)$": r"_\1",
    r"^v_clz_i32_u32$": "v_ffbh_u32",
    r"^v_ctz_i32_b32$": "v_ffbl_b32",
    r"^s_clz_i32_u32$": "s_flbit_i32_b32",
    r"^s_ctz_i32_": "s_ff1_i32_",
    r"^v_cvt_pk_rtz_": "v_cvt_pkrtz_",
    r"^v_dot2acc_": "v_dot2c_",
}


@functools.cache
def usual_name(name: str) -> str:
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name
