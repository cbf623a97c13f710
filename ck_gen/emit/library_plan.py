"""What a library holds. ck_gen.library settles all of it, so that emitting only renders."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.launcher import namespace_of
from ck_gen.emit.launcher_table import Served, served_by
from ck_gen.emit.patches.lean import kernel_switches
from ck_gen.emit.pruning import kept_kernels
from ck_gen.emit.safeguards import Safeguards
from ck_gen.emit.speedups import Speedups, speedups_for
from ck_gen.io.inputs import Inputs
from ck_gen.tuning.shortlist import Use
from ck_gen.tuning.table import TunedTable

DEFAULT_NAME = "ck_gen"


class Registered(NamedTuple):
    """An instance, and the devices on which a function adds it."""

    id: str
    is_default: bool
    """Whether it is added on a device that `exceptions` doesn't name."""
    exceptions: tuple[str, ...]


class Registration(NamedTuple):
    """One of CK's `add_device_..._instances` functions, which its factories call."""

    name: str
    interface: str
    includes: Sequence[str]
    instances: Sequence[Registered]


@attrs.frozen(kw_only=True)
class LibraryPlan:
    catalogs: tuple[Catalog, ...]
    """One for each GPU, as are the tables if there are any."""
    tables: tuple[TunedTable, ...]
    ranked_uses: frozenset[Use]
    """The shapes for which a ranking chose the instances."""
    tree: CkTree
    name: str
    is_lean: bool
    registrations: Sequence[Registration] | None
    """None unless it takes the place of CK's own library."""
    inputs: Inputs
    """What the library depends on. Writing its files adds to it."""
    is_unsplit: bool = False
    """Whether the kernels for split-K are left out, as `is_lean` does for a fallback."""

    @property
    def gpus(self) -> list[Gpu]:
        return [catalog.gpu for catalog in self.catalogs]

    @property
    def namespace(self) -> str:
        return namespace_of(self.name)

    @property
    def is_drop_in(self) -> bool:
        return self.registrations is not None

    @property
    def tuned_uses(self) -> set[Use]:
        return {use for table in self.tables for use in table.uses}

    @functools.cached_property
    def whole(self) -> Catalog:
        """The instances of all GPUs, in a catalog for the first."""
        first, *others = self.catalogs
        entries, context = {entry.id: entry for entry in first}, first.context
        for other in others:
            entries = {entry.id: entry for entry in other} | entries
            context = context.with_options(other.context.options)
        return attrs.evolve(first, entries=tuple(entries.values()), context=context)

    @functools.cached_property
    def speedups(self) -> Speedups:
        unpruned = speedups_for(self.tree, self.gpus, is_lean=self.is_lean)
        has_waves_of_64 = all(gpu.wave_size == 64 for gpu in self.gpus)  # no others are pruned
        if not (self.is_lean or (self.is_unsplit and has_waves_of_64)):
            return unpruned
        prunable = self.whole.keep(lambda entry: entry.typed and entry.typed.is_prunable)
        headers = {entry.id: entry.instance.operation.header for entry in prunable}
        switches = kernel_switches(self.tree, set(headers.values()), self.gpus)
        pruned = [id_ for id_, header in headers.items() if header in switches]
        kept = kept_kernels(pruned, self.ranked_uses, self.tuned_uses)
        return unpruned._replace(kept=kept, switches=switches)

    @functools.cached_property
    def served(self) -> list[Served]:
        """What its launcher has, on all GPUs."""
        tables = {table.gpu: table for table in self.tables}
        return [
            each for own in self.catalogs for each in served_by(own, own.gpu, tables.get(own.gpu))
        ]

    def safeguards(self, gpus: Sequence[Gpu]) -> Safeguards:
        return Safeguards(self.tree, gpus, self.name)

    def gpus_of(self, entry: Entry) -> tuple[Gpu, ...]:
        return tuple(catalog.gpu for catalog in self.catalogs if entry in catalog)

    def by_gpus(self) -> dict[tuple[Gpu, ...], Catalog]:
        """The instances that are compiled for the same GPUs."""
        groups = defaultdict(list)
        for entry in self.whole:
            groups[self.gpus_of(entry)].append(entry)
        return {g: attrs.evolve(self.whole, gpu=g[0], entries=tuple(e)) for g, e in groups.items()}
