"""Decide which instances a wheel holds."""

import functools
import itertools
import logging
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog, Context, collect
from ck_gen.catalog.ids import instance_id
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.errors import Location
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.inductor.gaps import Offer, with_gaps_filled
from ck_gen.inductor.ops import rendered_template, why_unrenderable
from ck_gen.inductor.rows import TableRow, as_kernel, table_rows
from ck_gen.inductor.targets import MM, TARGETS, renderings, targets_in
from ck_gen.inductor.wheel_headers import why_unusable
from ck_gen.inductor.wmma_lists import WmmaOp, wmma_ops
from ck_gen.loading.binding import Declarations
from ck_gen.model import Origin
from ck_gen.parse.session import open_session
from ck_gen.problems.signature_text import parse_signature

log = logging.getLogger(__name__)

# Inductor uses its preselected list for this problem only.
_PRESELECTED = parse_signature("gemm", "f16", "rcr", fp8="")


class WheelOp(NamedTuple):
    id: str
    kernel: XdlV3
    parent_id: str | None
    changes: tuple[str, ...]
    """How it differs from its parent; none for a row of CK."""
    prebuilt: tuple[str, ...] | None = None
    """The names of its compiled forms, in a wheel that has any."""


class WheelContents(NamedTuple):
    ops: list[WheelOp]
    """Sorted by id."""
    catalog: Catalog
    """The same instances, for the other commands."""
    left_out: dict[Location, str]
    """The rows of CK's tables that the wheel lacks in some or all forms, each with a reason."""
    wmma: list[WmmaOp]

    def only(self, ids: Container[str]) -> "WheelContents":
        return self._replace(
            ops=[op for op in self.ops if op.id in ids],
            catalog=self.catalog.keep(lambda entry: entry.id in ids),
            wmma=[op for op in self.wmma if op.entry.id in ids],
        )

    def prebuilt_as(self, forms: Mapping[str, Iterable[str]]) -> "WheelContents":
        """Only the ops that have forms, which are given by id."""
        kept = self.only(forms)
        return kept._replace(ops=[op._replace(prebuilt=tuple(forms[op.id])) for op in kept.ops])


def choose_contents(
    tree: CkTree,
    gpus: Sequence[Gpu],
    paddings: Sequence[str],
    faults: Mapping[str, str],
    *,
    derived: bool,
    instances: Catalog | None = None,
) -> WheelContents:
    """`faults` holds, by id, what a compiler found wrong. `instances` join the rows of CK."""
    own_rows = [
        TableRow(form, entry.origins[0].location)
        for entry in instances or ()
        if (kernel := as_kernel(entry.instance))
        # Inductor wants more padding than CK does, and no row of CK has a derived tile.
        for form in ([kernel, kernel.vary(padding="MNKPadding")] if entry.is_derived else [kernel])
    ]
    rows: dict[Gpu, list[TableRow]] = {}
    for gpu in gpus:
        with open_session(tree, gpu) as session:
            rows[gpu] = table_rows(session, paddings) + own_rows
    if len({gpu.fp8 for gpu in gpus}) > 1:
        log.warning("these GPUs mix FNUZ and OCP fp8, which one ck/config.h can't; fp8 is left out")

    unusable = {family: why_unusable(tree, target) for family, target in TARGETS.items()}
    for family, reason in unusable.items():
        if reason:
            log.warning("%s, so the ops of %s are left out", reason, family)

    with open_session(tree, gpus[0]) as session:
        declarations = Declarations(session)
        templates = {t.family.family: rendered_template(session, t) for t in targets_in(tree)}
        id_of = functools.cache(lambda kernel: instance_id(declarations.bind(kernel).instance))

        @functools.cache
        def why_unsound(kernel: XdlV3) -> str | None:
            return (
                unusable[kernel.family]
                or why_unrenderable(kernel, templates[kernel.family])
                or _why_broken(kernel, gpus)
                or faults.get(id_of(kernel))
            )

        kept, left_out = _sort_out(rows, tree, why_unsound)
        if derived:
            candidates = with_gaps_filled(kept, gpus[0], lambda kernel: not why_unsound(kernel))
        else:
            candidates = [Offer(kernel) for kernel in kept]

        ops: dict[str, WheelOp] = {}
        found = []
        for kernel, parent, changes in candidates:
            op = WheelOp(id_of(kernel), kernel, id_of(parent) if parent else None, changes)
            ops.setdefault(op.id, op)
            found.append(declarations.bind(kernel, Origin(kept[parent or kernel])))
    catalog = collect(found, gpus[0], Context())
    in_order = [ops[id_] for id_ in sorted(ops)]
    reasons = dict(sorted(left_out.items()))
    return WheelContents(in_order, catalog, reasons, wmma_ops(tree, gpus, faults))


def _why_broken(kernel: XdlV3, gpus: Sequence[Gpu]) -> str | None:
    for gpu in gpus:
        for form in renderings(kernel):
            if broken := form.violations(gpu):
                return f"on {gpu.name}, {broken[0]}"
    return None


def _sort_out(
    rows: Mapping[Gpu, list[TableRow]], tree: CkTree, why_unsound: Callable[[XdlV3], str | None]
) -> tuple[dict[XdlV3, Location], dict[Location, str]]:
    """The rows that every GPU has and that are sound, and why the others are left out."""
    kernels = {gpu: {row.kernel for row in own} for gpu, own in rows.items()}
    kept: dict[XdlV3, Location] = {}
    left_out: dict[Location, str] = {}
    for kernel, location in itertools.chain(*rows.values()):
        place = Location(tree.portable(location.file), location.line)
        if lacking := [gpu.name for gpu in rows if kernel not in kernels[gpu]]:
            left_out.setdefault(place, f"CK doesn't have it for {lacking[0]}")
        elif reason := why_unsound(kernel):
            left_out.setdefault(place, reason)
        else:
            kept.setdefault(kernel, place)
    return kept, left_out


def preselect(ops: Sequence[WheelOp]) -> list[WheelOp]:
    """One of CK's own rows for each M x N tile and padding, and the ops for odd sizes."""
    suited = [
        op
        for op in ops
        if op.kernel.family == MM.family.family and op.kernel.signature() == _PRESELECTED
    ]
    best: dict[object, WheelOp] = {}
    for op in sorted((op for op in suited if not op.changes), key=_merit):
        best[op.kernel.m_per_block, op.kernel.n_per_block, op.kernel.padding] = op
    for_odd_sizes = [op for op in suited if "scalar-mnk" in op.changes]
    return sorted([*best.values(), *for_odd_sizes], key=lambda op: op.id)


def _merit(op: WheelOp) -> tuple[object, ...]:
    """The latest pipeline up to v3 wins, then the widest vectors, then the most K."""
    kernel = op.kernel
    return (
        kernel.pipeline <= "v3",
        kernel.pipeline,
        kernel.a_vector + kernel.b_vector,
        kernel.k_per_block,
        attrs.astuple(kernel.vary(padding="Default")),  # so that one row wins in each padding
    )
