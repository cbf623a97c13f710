"""Add derived instances to a catalog, for the shapes that it can't run."""

import contextlib
import functools
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import attrs

from ck_gen.catalog.catalog import Catalog, collect, joined
from ck_gen.catalog.entry import DERIVED, Entry
from ck_gen.catalog.ids import instance_id
from ck_gen.ck.names import whole_layout
from ck_gen.ck.tree import find_tree
from ck_gen.derivation.for_shapes import MORE_SIDES, Derived, TileSource, tile_sources
from ck_gen.derivation.setting import USUAL_SIDES
from ck_gen.errors import counted
from ck_gen.families.shared.family import MissingAbilityError
from ck_gen.families.shared.tiled import Tiled
from ck_gen.loading.binding import Declarations
from ck_gen.loading.sources import Sources
from ck_gen.parse.session import open_session
from ck_gen.problems.requirements import Requirements
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature

MODES = ("missing", "always", "never")

log = logging.getLogger(__name__)


def with_derived(
    catalog: Catalog,
    shapes: Sequence[Shape],
    sources: Sources,
    mode: str,
    families: Collection[str] = (),
) -> Catalog:
    """`mode` is one of `MODES`, and `families` are the only ones to use, if there are any.

    Whoever names files wants their instances, and whoever names folders wants their signatures.
    """
    always = mode == "always"
    if not shapes or mode == "never" or (sources.paths and not always):
        return catalog
    tree, only_own_signatures = find_tree(sources.ck), bool(sources.folders) and not always
    context = attrs.evolve(catalog.context, may_derive=True, ranks_derived=always)
    catalog = attrs.evolve(catalog, context=context)
    with open_session(tree, catalog.gpu, catalog.context.compiler) as session:
        declarations = Declarations(session)
        deriver = _Deriver(catalog, declarations, families, only_own_signatures=only_own_signatures)
        found = [declarations.bind(kernel, DERIVED) for kernel in deriver.instances_for(shapes)]
    if not found:
        return catalog
    new = [each for each in found if instance_id(each.instance) not in catalog]
    log.info("derived %s for the shapes to choose from", counted(len(new), "instance"))
    context = attrs.evolve(catalog.context, tree=tree.root, inputs=session.inputs.states)
    return joined([catalog, collect(new, catalog.gpu, context)])


def derived_entries(catalog: Catalog, kernels: Collection[Tiled]) -> dict[Tiled, Entry]:
    """For the catalog's tree, as far as that has their templates."""
    if not kernels:
        return {}
    tree, gpu, context = find_tree(catalog.context.tree), catalog.gpu, catalog.context
    with open_session(tree, gpu, context.compiler) as session:
        declarations = Declarations(session)
        found = {k: declarations.bind(k, DERIVED) for k in kernels if declarations.has(type(k))}
    own = collect(found.values(), gpu, context)
    return {kernel: own[instance_id(each.instance)] for kernel, each in found.items()}


class _Deriver:
    def __init__(
        self,
        catalog: Catalog,
        declarations: Declarations,
        families: Collection[str],
        *,
        only_own_signatures: bool,
    ) -> None:
        self._gpu, self._families = catalog.gpu, families
        self._is_declared = functools.cache(declarations.has)
        self._always, self._only_own_signatures = catalog.context.ranks_derived, only_own_signatures
        self._entries: dict[Signature, list[Entry]] = defaultdict(list)
        for entry in catalog:
            if entry.signature and (not families or entry.family in families):
                self._entries[entry.signature].append(entry)
        self._asked: dict[tuple[str, str, str], list[Signature]] = {}
        self._aligned: dict[object, list[Requirements[Any]]] = {}
        self._sources = functools.cache(self._find_sources)
        self._requirements = functools.cache(self._find_requirements)

    def instances_for(self, shapes: Iterable[Shape]) -> list[Tiled]:
        # Many shapes get the very same list, which is then looked at once.
        lists: dict[tuple[int, bool], tuple[Signature, Sequence[Derived]]] = {}
        for shape in (stage for whole in shapes for stage in whole.stages()):
            for signature in self._signatures(shape):
                is_served = self._is_served(shape, signature)
                if self._always or not is_served:
                    derived = self._derive(shape, signature)
                    lists[id(derived), is_served] = signature, derived
        kernels: dict[Tiled, None] = {}
        for (_, is_served), (signature, derived) in lists.items():
            known = self._tiles_of(signature) if is_served else set()
            kernels |= {each.kernel: None for each in derived if _tile(each.kernel) not in known}
        return list(kernels)

    def _signatures(self, shape: Shape) -> list[Signature]:
        """The catalog's that a shape asks for, or else its own in each usual layout."""
        key = shape.op, shape.dtype, shape.layout
        if key not in self._asked:
            asked = [each for each in self._entries if shape.asks_for(each, self._gpu)]
            if shape.dtype and not (asked or self._only_own_signatures):
                layouts = [whole_layout(shape.layout)] if shape.layout else shape.usual_layouts
                asked = [own for each in layouts for own in shape.signatures(self._gpu, each)]
            self._asked[key] = asked
        return self._asked[key]

    def _is_served(self, shape: Shape, signature: Signature) -> bool:
        key = signature, shape.alignment
        if key not in self._aligned:
            every = self._requirements(signature)
            self._aligned[key] = [needs for needs in every if needs.allows_vectors(shape)]
        return any(
            self._serves(needs, shape) and not needs.why_not(shape) for needs in self._aligned[key]
        )

    def _serves(self, needs: Requirements[Any], shape: Shape) -> bool:
        """A template with another interface serves only if the user has chosen it."""
        is_chosen = self._families or self._only_own_signatures
        return needs.match(shape) in (("exact", "inexact") if is_chosen else ("exact",))

    def _derive(self, shape: Shape, signature: Signature) -> Sequence[Derived]:
        """Those of the first family that runs the shape. If none does, they can say why."""
        sources = [
            s for s in self._sources(signature) if self._serves(s.sample.requirements, shape)
        ]
        sides = MORE_SIDES if self._always else USUAL_SIDES
        first: TileSource | None = None
        for source in sources:
            is_alike = not first or source.family.interface == first.family.interface
            if is_alike and self._is_declared(source.family):
                first = first or source
                derived = source.instances_for(shape, sides)
                if any(not each.requirements.why_not(shape) for each in derived):
                    return derived
        return first.instances_for(shape, sides) if first else ()

    def _find_sources(self, signature: Signature) -> list[TileSource]:
        """First come those that a program calls like the catalog's own."""
        own = [entry.typed for entry in self._entries.get(signature, ()) if entry.typed]
        of_ck = (e.typed for e in self._entries.get(signature, ()) if e.origins[0].folder)
        model = next((kernel for kernel in of_ck if isinstance(kernel, Tiled)), None)
        names = {kernel.family for kernel in own} if self._only_own_signatures else self._families
        sources = [
            source
            for source in tile_sources(signature, self._gpu, model).sources
            if not names or source.family.family in names
        ]
        interfaces = {kernel.interface for kernel in own}
        return sorted(sources, key=lambda source: source.family.interface not in interfaces)

    def _find_requirements(self, signature: Signature) -> list[Requirements[Any]]:
        every = []
        for entry in self._entries.get(signature, ()):
            assert entry.typed is not None
            with contextlib.suppress(MissingAbilityError):  # the ranking reports that
                every.append(entry.typed.requirements(self._gpu))
        return sorted((needs for needs in every if not needs.fault), key=_demands)

    def _tiles_of(self, signature: Signature) -> set[tuple[int, ...]]:
        kernels = (entry.typed for entry in self._entries.get(signature, ()))
        return {_tile(kernel) for kernel in kernels if isinstance(kernel, Tiled)}


def _demands(needs: Requirements[Any]) -> tuple[int, int]:
    """The least demanding instances come first, as they most likely run a shape."""
    return len(needs.multiples), needs.least_k


def _tile(kernel: Tiled) -> tuple[int, ...]:
    return tuple(kernel.tile_sizes().values())
