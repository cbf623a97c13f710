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

_FOREIGN_NAME = re.compile(r"(?<![\w:>])(?!ck::)\w*::")


def verify(catalog: Catalog, tree: CkTree) -> dict[str, str]:
    """A header may rest on what its includer defined, or a Python value may name nothing.

    Returns the fingerprints of the files that these sources read.
    """
    foreign = {
        v
        for v in {v for e in catalog for v in e.instance.arguments}
        if _FOREIGN_NAME.search(spell(v))
    }

    def uses(entry: Entry) -> frozenset[object]:
        return frozenset(foreign.intersection(entry.instance.arguments))

    samples = {(uses(e), e.instance.includes): e for e in catalog if foreign and uses(e)}
    inputs: dict[str, str] = {}
    for entry in samples.values():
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
