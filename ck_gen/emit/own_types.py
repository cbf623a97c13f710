"""Make sure that sources which use the user's own types will compile, before writing them."""

import re

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.tree import CkTree
from ck_gen.emit import cpp
from ck_gen.errors import CkGenError
from ck_gen.parse.session import open_session
from ck_gen.parse.sources import read_unsaved
from ck_gen.spelling import spell

# This finds a qualified name outside `ck::`, such as `my::Silu` or `::Silu`.
_FOREIGN_NAME = re.compile(r"(?<![\w:>])(?!ck::)\w*::")


def verify(catalog: Catalog, tree: CkTree) -> dict[str, str]:
    """Parse the generated source of instances that name types outside CK.

    It may not compile: a user's header may need something that the original source defined
    before including it, and a name given in Python may not exist.
    Returns the fingerprints of the files that these sources read.
    """
    inputs: dict[str, str] = {}
    for entry in _samples(catalog):
        source = cpp.instance_source([entry])
        try:
            with open_session(tree, catalog.gpu) as session:
                read_unsaved(session, source, catalog.context.options)
                inputs |= session.inputs
        except CkGenError as error:
            raise CkGenError(
                f"this instance doesn't compile with only its types' headers: {error}",
                entry.origins[0].location,
            ) from None
    return inputs


def _samples(catalog: Catalog) -> list[Entry]:
    """One instance for each combination of types outside CK and of headers."""
    values = {value for entry in catalog for value in entry.instance.arguments}
    foreign = frozenset(value for value in values if _FOREIGN_NAME.search(spell(value)))
    if not foreign:
        return []
    samples = {}
    for entry in catalog:
        if used := foreign.intersection(entry.instance.arguments):
            samples[used, entry.instance.includes] = entry
    return list(samples.values())
