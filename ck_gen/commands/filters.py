"""The options that narrow a catalog. Like selection.py, this imports its work on first use."""

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ck_gen import Catalog
    from ck_gen.problems.shape import Shape

log = logging.getLogger(__name__)


class Filters(NamedTuple):
    family: tuple[str, ...]
    where: tuple[str, ...]
    ids: tuple[str, ...]
    dtype: str | None
    layout: str | None
    unfused: tuple[str, ...]
    runnable: bool
    keep_spilling: bool
    no_derived: bool = False
    always_derive: bool = False
    max_instances: int | None = None

    @property
    def derive(self) -> str:
        """As `ck_gen.load` takes it."""
        return "never" if self.no_derived else "always" if self.always_derive else "missing"

    @property
    def single_ids(self) -> list[str]:
        """One `--id` may hold several, with commas between them, unless it is a type string."""
        return [id_ for text in self.ids for id_ in ([text] if "<" in text else text.split(","))]

    def with_ids_as_condition(self, patterns: Iterable[str]) -> "Filters":
        """Unlike `--id`, a condition is not an error where a catalog lacks an instance."""
        return self._replace(ids=(), where=(*self.where, f"id={','.join(patterns)}"))

    def conditions(self) -> list[str]:
        from ck_gen.catalog.filters import dtype_and_layout_conditions

        return [*dtype_and_layout_conditions(self.dtype, self.layout), *self.where]

    def overriding(self, shapes: "list[Shape]") -> "list[Shape]":
        from ck_gen.shapes.overrides import overridden, unfused

        if self.unfused:
            shapes = [unfused(shape, self.unfused) for shape in shapes]
        return overridden(shapes, self.dtype, self.layout)

    def completed(self, shapes: "Sequence[Shape]") -> "list[Shape]":
        from ck_gen.shapes.overrides import in_each_layout, in_each_type

        return in_each_layout(in_each_type(shapes, self.dtype), self.layout)

    def apply(self, catalog: "Catalog", *, keep_racing: bool) -> "Catalog":
        """An instance with a race that can't be mended is kept only if it is named by its id."""
        from ck_gen.emit.patches.races import unmendable

        ids = self.single_ids or None
        catalog = catalog.select(*self.conditions(), family=self.family or None, ids=ids)
        if not (ids or keep_racing) and (causes := unmendable(catalog)):
            log.warning(
                "instances left out for a race that can't be mended in this CK: %d", len(causes)
            )
            catalog = catalog.reject(lambda entry: causes.get(entry.id))
        return catalog.runnable() if self.runnable else catalog
