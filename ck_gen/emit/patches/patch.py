"""One edit to one of CK's headers."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ck_gen.ck.tree import CkTree
from ck_gen.io.files import read_bytes


class Patch(NamedTuple):
    header: str
    pattern: bytes
    replacement: bytes
    """As for `re.sub`."""
    purpose: str
    """It completes "ck-gen can't", for a tree to which it doesn't apply."""

    def applied_to(self, text: bytes) -> bytes | None:
        """None if the text lacks what is to be replaced."""
        patched, count = re.subn(self.pattern, self.replacement, text)
        return patched if count else None

    def applied_in(self, tree: CkTree) -> bytes | None:
        file = tree.header(self.header)
        return self.applied_to(read_bytes(file)) if file else None


def why_not_applicable(patches: Iterable[Patch], tree: CkTree) -> str | None:
    for patch in patches:
        if patch.applied_in(tree) is None:
            return f"ck-gen can't {patch.purpose} in this CK's {patch.header}"
    return None
