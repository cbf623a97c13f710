"""The folders of CK's library that shapes need beside the default ones."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.families import all_families
from ck_gen.families.shared.family import Family
from ck_gen.problems.requirements import Requirements
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature


def folders_for(asked: Iterable[Signature], gpu: Gpu) -> set[str]:
    return {
        folder
        for signature in asked
        for family in all_families()
        if family.op == signature.op
        for folder in family.folders_for(signature, gpu)
    }


def lacking_folders(shapes: Iterable[Shape], catalog: Catalog) -> set[str]:
    """For the shapes whose signature no instance of the catalog gives."""
    typed = [shape for shape in shapes if shape.dtype]
    if not typed:
        return set()
    gpu = catalog.gpu
    by_signature: dict[Signature, list[Family]] = defaultdict(list)
    for entry in catalog:
        if entry.typed and entry.signature:
            by_signature[entry.signature].append(entry.typed)

    @functools.cache
    def variants(signature: Signature) -> list[Requirements[Any]]:
        every = (typed.requirements(gpu) for typed in by_signature[signature])
        return list({each.variant: each for each in every if not each.fault}.values())

    def is_given(shape: Shape) -> bool:
        asked = (each for each in by_signature if shape.asks_for(each, gpu))
        return any(needs.match(shape) == "exact" for each in asked for needs in variants(each))

    return folders_for({shape.signature(gpu) for shape in typed if not is_given(shape)}, gpu)


def without_rivals(catalog: Catalog, defaults: Catalog) -> Catalog:
    """The other folders add only what the default ones can't compute.

    So one shape never changes the candidates of another, or the interface to call them through.
    """

    def purpose(entry: Entry) -> tuple[Signature, str] | None:
        if entry.typed and entry.signature:
            needs = entry.typed.requirements(catalog.gpu)
            return None if needs.fault else (entry.signature, needs.variant)
        return None

    given = set(map(purpose, defaults))
    return catalog.keep(lambda entry: entry in defaults or purpose(entry) not in given)
