"""Apply the families' rules to a catalog."""

from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.errors import Location


class Problem(NamedTuple):
    location: Location
    id: str
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.location}: error: {self.message} [{self.rule}, {self.id}]"


def check(catalog: Catalog) -> list[Problem]:
    """Every broken rule. Instances with no family have no rules."""
    return sorted(
        Problem(entry.origins[0].location, entry.id, *violation)
        for entry in catalog
        if entry.typed
        for violation in entry.typed.violations(catalog.gpu)
    )
