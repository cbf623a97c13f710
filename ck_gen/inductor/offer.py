"""Decide what a wheel offers."""

import functools
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog, Context, collect
from ck_gen.catalog.ids import instance_id
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.errors import Location
from ck_gen.families import Kernel
from ck_gen.families.shared.xdl import UniversalGemm
from ck_gen.families.shared.xdl_rules import violations
from ck_gen.inductor.derive import Candidate, derive, problem
from ck_gen.inductor.ops import renderings, why_unrenderable
from ck_gen.inductor.rows import TableRow, table_rows
from ck_gen.loading.binding import Declarations
from ck_gen.model import Origin
from ck_gen.parse.session import open_session
from ck_gen.workload.ranking import Ranker
from ck_gen.workload.shapes import Shape

log = logging.getLogger(__name__)


class Offered(NamedTuple):
    id: str
    kernel: Kernel
    parent_id: str | None
    rules: tuple[str, ...]


class Offer(NamedTuple):
    catalog: Catalog
    """The same instances, for the other commands."""
    instances: list[Offered]
    """Sorted by id."""
    left_out: dict[Location, str]
    """The rows of CK's tables that aren't offered in full, with a reason."""


def decide(
    tree: CkTree,
    gpus: Sequence[Gpu],
    paddings: Sequence[str],
    faults: Mapping[str, str],
    *,
    derived: bool,
) -> Offer:
    """`faults` holds, by id, what a compiler found wrong."""
    rows: list[list[TableRow]] = []
    for gpu in gpus:
        with open_session(tree, gpu) as session:
            rows.append(table_rows(session, paddings))
    if len({gpu.fp8 for gpu in gpus}) > 1:
        log.warning("these GPUs mix FNUZ and OCP fp8, which one ck/config.h can't; fp8 is left out")
    live = {gpu.name: {row.kernel for row in own} for gpu, own in zip(gpus, rows, strict=True)}

    @functools.cache
    def why_unsound(kernel: Kernel) -> str | None:
        broken = (
            f"on {gpu.name}, {v}"
            for gpu in gpus
            for form in renderings(kernel)
            for v in violations(form, gpu)
        )
        return why_unrenderable(kernel) or next(broken, None)

    left_out: dict[Location, str] = {}
    offered: dict[str, Offered] = {}
    found = []
    with open_session(tree, gpus[0]) as session:
        declarations = Declarations(session)
        identify = functools.cache(lambda kernel: instance_id(declarations.bind(kernel).instance))
        kept: dict[Kernel, Location] = {}
        for kernel, location in (row for own in rows for row in own):
            place = Location(tree.portable(location.file), location.line)
            absent = (f"CK doesn't have it for {name}" for name in live if kernel not in live[name])
            if reason := next(absent, None) or why_unsound(kernel) or faults.get(identify(kernel)):
                left_out.setdefault(place, reason)
            else:
                kept.setdefault(kernel, place)

        def is_sound(kernel: Kernel) -> bool:
            return not why_unsound(kernel) and identify(kernel) not in faults

        for kernel, parent, rules in derive(kept, is_sound) if derived else map(Candidate, kept):
            id_ = identify(kernel)
            found.append(declarations.bind(kernel, Origin(kept[parent or kernel])))
            offered.setdefault(
                id_, Offered(id_, kernel, identify(parent) if parent else None, rules)
            )
    catalog = collect(found, gpus[0], Context())
    return Offer(catalog, [offered[id_] for id_ in sorted(offered)], dict(sorted(left_out.items())))


def narrowed(
    offer: Offer, gpus: Sequence[Gpu], shapes: Sequence[Shape], top: int, compute_units: int | None
) -> Offer:
    """The best for these shapes on each GPU, and a fallback for every problem that had one."""
    ids: set[str] = set()
    for gpu in gpus:
        ranker = Ranker(attrs.evolve(offer.catalog, gpu=gpu), compute_units, as_inductor=True)
        ids |= ranker.needed(shapes, top) | {entry.id for entry in ranker.fallbacks()}
    catalog = offer.catalog.keep(lambda entry: entry.id in ids)
    return Offer(catalog, [one for one in offer.instances if one.id in ids], offer.left_out)


def preselect(instances: Sequence[Offered]) -> list[Offered]:
    """For each M x N tile of CK's own f16 RCR rows, the latest pipeline up to v3 with the widest
    vectors, in each padding. Inductor uses this list for that problem only."""
    chosen: dict[object, Offered] = {}
    wanted = (UniversalGemm.family, "f16", "f16", "f16", "TableRow", "Col", "TableRow")

    def preference(offered: Offered) -> tuple[object, ...]:
        k = offered.kernel
        traits = attrs.astuple(k.vary(padding="Default"))  # the same row wins in each padding
        return k.pipeline <= "v3", k.pipeline, k.a_vector + k.b_vector, k.k_per_block, traits

    own = (o for o in instances if problem(o.kernel) == wanted and not o.rules)
    for offered in sorted(own, key=preference):
        k = offered.kernel
        chosen[k.m_per_block, k.n_per_block, k.padding] = offered
    scalar = [o for o in instances if problem(o.kernel) == wanted and "scalar-mnk" in o.rules]
    return sorted([*chosen.values(), *scalar], key=lambda offered: offered.id)
