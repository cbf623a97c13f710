"""The instances that a workload needs, each with the problems that it was chosen for."""

from collections.abc import Iterable
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.loading.derived import derived_entries
from ck_gen.problems.shape import Shape, merged
from ck_gen.tuning import DEFAULT_TOP
from ck_gen.tuning.parts import parts_for
from ck_gen.tuning.ranking import Ranker, require_served


class Use(NamedTuple):
    id: str
    shape: Shape | None = None
    """None stands for any, as for a fallback."""
    split_k: int = 1


@attrs.frozen(eq=False)
class Shortlist(Catalog):
    """A catalog that was chosen for shapes. `--lean` and `verify` take those into account."""

    uses: frozenset[Use] = attrs.field(default=frozenset(), repr=False)


def uses_of(catalog: Catalog) -> frozenset[Use]:
    return catalog.uses if isinstance(catalog, Shortlist) else frozenset()


def candidate_uses(
    ranker: Ranker, shapes: Iterable[Shape], top: int, *, allow_unserved: bool
) -> set[Use]:
    ranking = [ranker.rank(shape, top) for shape in merged(shapes)]
    require_served(ranking, allow_unserved=allow_unserved)
    return {
        Use(id_, ranked.shape, parts) for ranked in ranking for id_, parts in ranked.split_k.items()
    }


def _needed_for_parts(catalog: Catalog, uses: Iterable[Use]) -> dict[str, Entry]:
    """By id, those that a budget has paid for, or else those for a K that is too long."""
    if (paid_for := catalog.context.kernels_for_parts) is not None:
        return dict(sorted((e.id, e) for e in derived_entries(catalog, paid_for).values()))
    choices = [(catalog[use.id], use.shape) for use in uses if use.shape]
    too_long = [
        (entry, shape)
        for entry, shape in choices
        if entry.typed and entry.typed.requirements(catalog.gpu).parts_of_k(shape) > 1
    ]
    return {own.entry.id: own.entry for own in parts_for(catalog, too_long, catalog.gpu) if own}


def for_shapes(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
    max_split_k: int | None = None,
    allow_unserved: bool = False,
) -> Shortlist:
    """The candidates of `rank`, and a padded fallback for each signature."""
    ranker, shapes = Ranker(catalog, compute_units, max_split_k=max_split_k), list(shapes)
    uses = candidate_uses(ranker, shapes, top, allow_unserved=allow_unserved)
    for_parts = _needed_for_parts(catalog, uses)
    uses |= {Use(entry.id) for entry in (*ranker.fallbacks(shapes), *for_parts.values())}
    ids = {use.id for use in uses} - for_parts.keys()
    entries = (*(entry for entry in catalog if entry.id in ids), *for_parts.values())
    return Shortlist(
        catalog.gpu, entries, catalog.rejections, catalog.context, catalog.errors, frozenset(uses)
    )
