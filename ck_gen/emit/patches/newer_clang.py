"""Let a CK that was written for clang 22 compile with later versions.

CK includes the headers at fault by their bare names, so a mended copy would never be found.
The mending goes into `ck/config.h` instead, which every one of them includes first.
"""

import re

from ck_gen.ck.tree import CkTree
from ck_gen.emit.render import render
from ck_gen.io.files import read_bytes

_WITH_VECTORS = re.compile(
    rb"__builtin_amdgcn_((?:mfma|smfmac|wmma|cvt_pk|cvt_scalef32|fdot2|global_atomic|global_load_tr"
    rb"|raw_buffer_(?:load|store)_b(?:64|96|128))\w*)\("
)


def for_newer_clang(tree: CkTree) -> str:
    headers = (tree.root / "include/ck/utility").glob("*.hpp")
    names = {name.decode() for file in headers for name in _WITH_VECTORS.findall(read_bytes(file))}
    return render("patches/newer_clang", builtins=sorted(names)) if names else ""
