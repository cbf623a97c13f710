"""Let a CK that was written for clang 22 compile with later versions.

CK includes the headers at fault by their bare names, so a mended copy would never be found.
The mending goes into `ck/config.h` instead, which every one of them includes first.
"""

from ck_gen.ck.tree import CkTree
from ck_gen.emit.render import render

_USES_BUILTINS = "ck/utility/amd_buffer_addressing_builtins.hpp"
# The builtins that CK gives vectors of other elements than they declare, or takes such ones from.
_WITH_A_RESULT = (
    *(f"raw_buffer_load_b{bits}" for bits in (64, 128)),
    *(f"cvt_scalef32_pk_bf16_{narrow}" for narrow in ("fp8", "bf8")),
    *(f"cvt_scalef32_pk_{narrow}_{wide}" for narrow in ("fp8", "bf8") for wide in ("f16", "bf16")),
)
_WITHOUT_A_RESULT = tuple(f"raw_buffer_store_b{bits}" for bits in (64, 128))


def for_newer_clang(tree: CkTree) -> str:
    if not tree.header(_USES_BUILTINS):
        return ""
    return render(
        "patches/newer_clang", with_a_result=_WITH_A_RESULT, without_a_result=_WITHOUT_A_RESULT
    )
