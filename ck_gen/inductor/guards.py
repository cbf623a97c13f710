"""The checks that the wheel adds to CK's `IsSupportedArgument`, for the way Inductor calls it."""

import re

from ck_gen.ck.tree import CkTree
from ck_gen.emit.render import render
from ck_gen.inductor.targets import Target
from ck_gen.io.files import read_bytes

_SUPPORT_CHECK = re.compile(rb"bool IsSupportedArgument\(const Argument& arg\)\s*\{")


def why_unusable(tree: CkTree, target: Target) -> str | None:
    """Without its guard, a template could compute wrongly, so its ops must be left out."""
    if not tree.header(target.header):
        return f"this CK has no {target.template}"
    if not target.guard:
        return None
    header = read_bytes(tree.root / "include" / target.header)
    if len(_SUPPORT_CHECK.findall(header)) != 1:
        return f"{target.template} has no single IsSupportedArgument(const Argument& arg) to guard"
    for name in target.guard.needs:
        if name.encode() not in header:
            return f"{target.template} lacks {name}, which its guard needs"
    return None


def guarded_header(tree: CkTree, target: Target) -> bytes:
    header = read_bytes(tree.root / "include" / target.header)
    if not target.guard or why_unusable(tree, target):
        return header
    guard = render(target.guard.template).encode()
    return _SUPPORT_CHECK.sub(lambda opening: opening[0] + b"\n" + guard, header)
