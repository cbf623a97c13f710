"""Decide whether templates/shortcuts.j2 may stand in for helpers of a CK tree."""

from ck_gen.ck.tree import CkTree
from ck_gen.io.digests import digest, digest_of
from ck_gen.io.files import read_bytes

LAST_BEFORE_USE = "ck/tensor_description/multi_index_transform.hpp"
"""It follows the helpers, and comes before the tensor descriptors that call them."""

_HELPERS = (
    "ck/utility/sequence.hpp",
    "ck/utility/tuple.hpp",
    "ck/utility/functional2.hpp",
    "ck/utility/container_helper.hpp",
    "ck/utility/statically_indexed_array.hpp",
    "ck/utility/statically_indexed_array_multi_index.hpp",
)
# Equal values don't make equal machine code, so this lists only the versions of the helpers
# for which `make same-code` has passed.
_COMPARED_VERSIONS = {"6f3acaed2de503fe"}


def helpers_version(tree: CkTree) -> str:
    headers = filter(None, map(tree.header, _HELPERS))
    return digest_of([digest(read_bytes(header)) for header in headers])[:16]


def takes_shortcuts(tree: CkTree) -> bool:
    return helpers_version(tree) in _COMPARED_VERSIONS
