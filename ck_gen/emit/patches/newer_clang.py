"""Let a CK that was written for clang 22 compile with later versions.

CK includes the headers at fault by their bare names, so a mended copy would never be found.
The mending goes into `ck/config.h` instead, which every one of them includes first.
"""

import re

from ck_gen.ck.tree import CkTree
from ck_gen.emit.render import render
from ck_gen.io.files import read_bytes

# The builtins whose vectors have other elements than CK's: its bf16 is an integer, for one.
_AT_ODDS = re.compile(
    rb"__builtin_amdgcn_("
    rb"\w+bf16\w*|mfma_scale_\w+|cvt_scalef32_pk_\w*f16\w*|raw_buffer_\w+_b(?:64|96|128))\("
)


def for_newer_clang(tree: CkTree) -> str:
    headers = (tree.root / "include/ck/utility").glob("*.hpp")
    names = {name.decode() for file in headers for name in _AT_ODDS.findall(read_bytes(file))}
    return render("patches/newer_clang", builtins=sorted(names)) if names else ""
