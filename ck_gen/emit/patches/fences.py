"""Make CK's barriers fences for the compiler, which otherwise moves accesses of LDS across them.

Clang 19 does so on gfx12, and CK's maintainers have seen later versions do it on gfx942 and gfx11.
With the compilers up to 22, kernels for CDNA stay as CK tuned them.
"""

import re

from ck_gen.ck.tree import CkTree
from ck_gen.emit.render import render
from ck_gen.io.files import read_bytes

HEADER = "ck/utility/synchronization.hpp"
_BARRIER = re.compile(rb"void (block_sync_lds\w*)\(\)")


def with_fences(tree: CkTree, text: str = f'#include "{HEADER}"') -> str:
    """`text` defines the barriers. The result must precede every other header but `ck/ck.hpp`."""
    file = tree.header(HEADER)
    names = dict.fromkeys(_BARRIER.findall(read_bytes(file)) if file else ())
    if not names:
        return ""
    return render("patches/fenced_barriers.hpp", text=text, barriers=[n.decode() for n in names])
