"""The launcher's sources that say what one library has."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import problem_layout
from ck_gen.emit.adders import Adder, adder_for
from ck_gen.emit.launcher import context_of
from ck_gen.emit.render import render
from ck_gen.families.shared.family import Family
from ck_gen.problems.cycles import TileCost
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.kinds import ProblemKind, kind_of
from ck_gen.problems.signature import Operand, Signature
from ck_gen.problems.signature_text import short_dtype
from ck_gen.tuning.table import TunedRow, TunedTable

_LAYOUTS_OF_PYTORCH = {problem_layout(name): name for name in ("NHWC", "NCHW", "NDHWC", "NCDHW")}


class Served(NamedTuple):
    """All that a launcher has for one signature on one GPU."""

    gpu: Gpu
    model: Entry
    """Any instance with that signature."""
    instances: Sequence[Entry]
    instances_for_parts: Sequence[Entry] = ()
    rows: Sequence[TunedRow] = ()
    may_add_pieces: bool = True
    """A reproducer is one file, and has no kernel for that."""

    @property
    def adder(self) -> Adder | None:
        launch = self.model.launch
        adds_pieces = self.may_add_pieces and launch and launch.adds_pieces
        return adder_for(self.model) if adds_pieces or self.instances_for_parts else None


def served_by(entries: Iterable[Entry], gpu: Gpu, table: TunedTable | None) -> list[Served]:
    """Where the cost model can't tell two instances apart, the launcher takes the earlier."""
    by_signature: dict[Signature | None, list[Entry]] = defaultdict(list)
    launchable = (entry for entry in entries if entry.launch)
    for entry in sorted(launchable, key=lambda e: (*_family(e).tuning().precedence, e.id)):
        by_signature[entry.signature].append(entry)
    rows: dict[Signature | None, list[TunedRow]] = defaultdict(list)
    for row in table.rows if table else ():
        if row.shape and not row.refusal_in_pieces:
            rows[row.signature].append(row)

    served = []
    for signature, own in sorted(by_signature.items(), key=lambda pair: str(pair[0])):
        able = by_signature.get(_family(own[0]).signature_of_parts(), [])
        # Of a table, only the parts that its rows name for this signature are ever verified.
        named = {row.parts.entry for row in rows[signature] if row.parts}
        for_parts = [entry for entry in able if (entry in named if table else entry.is_derived)]
        served.append(Served(gpu, own[0], own, for_parts, rows[signature]))
    return served


def adders_of(served: Iterable[Served]) -> list[Adder]:
    return list({adder.function: adder for each in served if (adder := each.adder)}.values())


def table_source(
    name: str,
    served: Sequence[Served],
    suffixes: Mapping[str, str],
    kinds: tuple[ProblemKind, ...] = (),
) -> str:
    """For cached object files, `suffixes` has those of instances by id, and of adders by name."""
    sections = list(map(_section, served))
    launchers = {
        instance.id: section.kind
        for section in sections
        for instance in (*section.instances, *section.instances_for_parts)
    }
    context = context_of(name, kinds) | {"launchers": launchers, "suffixes": suffixes}
    return render("launcher/table.cpp", **context, served=sections)


class _Operand(NamedTuple):
    role: str
    bits: int
    layout: str
    rows_per_scale: int = 0
    k_per_scale: int = 0


class _Instance(NamedTuple):
    id: str
    cost: TileCost
    takes_batch: bool
    most_split_k: int
    needs: tuple[object, ...]


class _Plan(NamedTuple):
    place: int
    """That of its instance in the section's list."""
    split_k: int
    parts: int


class _Row(NamedTuple):
    layer: tuple[int, ...]
    dynamic_size: int
    compute_units: int
    direct: _Plan
    in_parts: _Plan | None


class _Section(NamedTuple):
    """A `Signature` of launcher.hpp."""

    kind: str
    device: str
    dtypes: tuple[str, ...]
    layouts: tuple[str, ...]
    a: _Operand
    b: _Operand
    c: _Operand
    ds: list[_Operand]
    block_scales: list[_Operand]
    instances: list[_Instance]
    instances_for_parts: list[_Instance]
    add_parts: str
    rows: list[_Row]


def _section(served: Served) -> _Section:
    gpu, signature = served.gpu, _family(served.model).signature()
    spellings = short_dtype(signature), signature.dtype
    dtypes = (*(without_fp8_kind(each, gpu.fp8) for each in spellings), *spellings)
    layouts = _LAYOUTS_OF_PYTORCH.get(signature.layout, signature.layout), signature.layout
    block_scales = {"a_scales": signature.a.scales, "b_scales": signature.b.scales}
    return _Section(
        kind=kind_of(signature.op).name,
        device=gpu.device_prefix,
        dtypes=tuple(dict.fromkeys(dtypes)),
        layouts=tuple(dict.fromkeys(layouts)),
        a=_operand("a", signature.a),
        b=_operand("b", signature.b),
        c=_operand("c", signature.c),
        ds=list(map(_operand, signature.d_roles, signature.ds)),
        block_scales=[
            _Operand(role, scales.dtype.bits, scales.layout, scales.rows, scales.k)
            for role, scales in block_scales.items()
            if scales
        ],
        instances=[_instance(entry, gpu) for entry in served.instances],
        instances_for_parts=[_instance(e, gpu) for e in served.instances_for_parts],
        add_parts=adder.function if (adder := served.adder) else "",
        rows=_rows(served),
    )


def _operand(role: str, operand: Operand) -> _Operand:
    return _Operand(role, operand.dtype.bits, operand.layout)


def _instance(entry: Entry, gpu: Gpu) -> _Instance:
    kernel = _family(entry)
    tuning = kernel.tuning()
    cost = kind_of(kernel.op).cost(tuning.tile, gpu).constants
    assert entry.launch is not None
    most_split_k = tuning.most_parts(None)
    return _Instance(entry.id, cost, entry.launch.takes_batch, most_split_k, entry.launch.needs)


def _rows(served: Served) -> list[_Row]:
    places = {entry: place for place, entry in enumerate(served.instances)}
    for_parts = {entry: place for place, entry in enumerate(served.instances_for_parts)}
    rows = []
    for row in served.rows:
        if row.shape and row.entry in places:
            direct, in_parts = _Plan(places[row.entry], row.split_k, 0), None
            if row.parts and row.parts.entry in for_parts:
                in_parts = _Plan(for_parts[row.parts.entry], 1, row.parts.number)
            rows.append(
                _Row(row.shape.layer, row.shape.dynamic_size, row.compute_units, direct, in_parts)
            )
    return sorted(rows, key=lambda row: row.layer)


def _family(entry: Entry) -> Family:
    assert entry.typed is not None
    return entry.typed
