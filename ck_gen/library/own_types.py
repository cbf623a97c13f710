"""Make sure that sources which use the user's own types will compile, before writing them."""

import re

from ck_gen.catalog.catalog import Catalog, require_one_definition
from ck_gen.catalog.entry import Entry
from ck_gen.ck.tree import CkTree
from ck_gen.emit import cpp
from ck_gen.errors import CkGenError
from ck_gen.io.inputs import Dependencies
from ck_gen.model import Found
from ck_gen.parse.session import open_session
from ck_gen.parse.sources import read_unsaved
from ck_gen.spelling import spell

# This finds a qualified name outside `ck::`, such as `my::Silu` or `::Silu`.
_FOREIGN_NAME = re.compile(r"(?<![\w:>])(?!ck::)\w*::")


def verify(catalog: Catalog, tree: CkTree, *, is_just_read: bool) -> Dependencies:
    """Parse the generated source of instances that name types outside CK.

    It may not compile: a user's header may need something that the original source defined
    before including it, and a name given in Python may not exist. A type may also come to mean
    something else, which is an error unless its header can have been edited since.
    Returns what these sources depend on.
    """
    require_one_definition(Found(entry.instance, entry.origins[0]) for entry in catalog)
    if not (samples := _samples(catalog)):
        return {}
    with open_session(tree, catalog.gpu, catalog.context.compiler) as session:
        for entry in samples:
            source = cpp.instance_source([entry])
            try:
                found = read_unsaved(session, source, catalog.context.options)
            except CkGenError as error:
                raise CkGenError(
                    f"this instance doesn't compile with only its types' headers: {error}",
                    entry.origins[0].location,
                ) from None
            if is_just_read:
                _require_same_types(entry, found)
    return session.inputs.states


def _require_same_types(entry: Entry, emitted: list[Found]) -> None:
    meanings = dict(own_type for each in emitted for own_type in each.instance.own_types)
    for name, meaning in entry.instance.own_types:
        if meanings.get(name, meaning) != meaning:
            raise CkGenError(
                f"{name} would be another type in the library, which gets only its header, -I and "
                "-D; set its macros there, and alike for all sources",
                entry.origins[0].location,
            )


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
