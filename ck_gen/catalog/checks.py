"""Apply the rules to a catalog."""

from collections.abc import Iterable
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog, require_catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import Location, counted
from ck_gen.problems.requirements import Violation


class Finding(NamedTuple):
    """A violation, with the instance or the row that it was found in."""

    location: Location
    id: str
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.location}: error: {self.message} [{self.rule}, {self.id}]"


def unrunnable_warning(catalog: Catalog) -> str:
    """Empty unless some instance can run no problem on the catalog's GPU."""
    causes = {entry.id: why for entry in catalog if (why := entry.why_unrunnable(catalog.gpu))}
    if not causes:
        return ""
    id_, why = next(iter(causes.items()))
    return (
        f"{len(causes):,} of {counted(len(catalog), 'instance')} can't run on {catalog.gpu.name}, "
        f"and --runnable leaves them out; such as {id_}: {why}"
    )


def check(catalog: Catalog) -> list[Finding]:
    """Every broken rule. An instance with no family has no rules."""
    require_catalog(catalog)
    return sorted(
        Finding(entry.origins[0].location, entry.id, *violation)
        for entry in catalog
        for violation in _violations(entry, catalog.gpu)
    )


def _violations(entry: Entry, gpu: Gpu) -> Iterable[Violation]:
    if entry.typed:
        return [*entry.typed.violations(gpu), *entry.precision_losses]
    if entry.why_unfit:
        return [Violation("value", entry.why_unfit)]
    return ()
