"""The folders of CK's library that shapes need beside the default ones."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ck_gen.catalog.catalog import Catalog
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


def lacking(shapes: Iterable[Shape], catalog: Catalog) -> list[Shape]:
    """The shapes whose signature no instance of the catalog gives."""
    typed = [shape for shape in shapes if shape.dtype]
    if not typed:
        return []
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

    return [shape for shape in typed if not is_given(shape)]


def only_for(shapes: Iterable[Shape], catalog: Catalog, defaults: Catalog) -> Catalog:
    """The default folders, and of the others only the instances that these shapes ask for.

    So a shape that the default folders serve keeps its candidates, and their interface.
    """
    gpu, distinct = catalog.gpu, {(each.op, each.dtype, each.layout): each for each in shapes}
    signatures = {entry.signature for entry in catalog if entry.signature}
    asked = {own for own in signatures if any(s.asks_for(own, gpu) for s in distinct.values())}
    return catalog.keep(lambda entry: entry in defaults or entry.signature in asked)
