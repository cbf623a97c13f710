"""One instance in a catalog."""

import functools

import attrs

from ck_gen.catalog.columns import readable_name
from ck_gen.catalog.ids import other_ids
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, Location
from ck_gen.families import family_of
from ck_gen.families.shared.abilities import MOST_DS, Launch
from ck_gen.families.shared.family import Family, MissingAbilityError
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.model import Instance, Origin, Value
from ck_gen.problems.requirements import Violation
from ck_gen.problems.signature import Signature

DERIVED = Origin(Location("<derived>"))
"""That of an instance that ck-gen has derived for a shape."""


@attrs.frozen
class Entry:
    """One instance in a catalog."""

    id: str
    instance: Instance = attrs.field(repr=False)
    origins: tuple[Origin, ...] = attrs.field(eq=False, repr=False)

    @functools.cached_property
    def name(self) -> str:
        """A readable C++ identifier that ends in the id."""
        return readable_name(self.instance, self.id)

    @property
    def values(self) -> dict[str, Value]:
        """The template arguments by CK's parameter names."""
        return self.instance.values

    @property
    def family(self) -> str | None:
        family = family_of(self.instance.operation)
        return family.family if family else None

    @property
    def kind(self) -> str:
        """The name of its family, or else of its operation."""
        return self.family or self.instance.operation.short_name

    @property
    def is_derived(self) -> bool:
        """Whether ck-gen has derived it for a shape, and no source has it."""
        return all(origin.location == DERIVED.location for origin in self.origins)

    @property
    def typed(self) -> Family | None:
        """The instance as an object of its family, if it has one that takes its values."""
        return self._in_family if isinstance(self._in_family, Family) else None

    @property
    def why_unfit(self) -> str | None:
        """The value that its family doesn't take, if there is one."""
        return self._in_family if isinstance(self._in_family, str) else None

    @functools.cached_property
    def _in_family(self) -> Family | str | None:
        family = family_of(self.instance.operation)
        try:
            return family.from_instance(self.instance) if family else None
        except CkGenError as error:
            return error.message

    @functools.cached_property
    def signature(self) -> Signature | None:
        """What it computes, if its family knows."""
        try:
            return self.typed.signature() if self.typed else None
        except MissingAbilityError:
            return None

    @functools.cached_property
    def launch(self) -> Launch | None:
        """How the launcher calls it, if its family knows all that the launcher needs."""
        try:
            if self.typed and self.signature and len(self.signature.ds) <= MOST_DS:
                self.typed.tuning()
                return self.typed.launch()
        except CkGenError:
            pass
        return None

    @property
    def other_ids(self) -> tuple[str, ...]:
        """Those that stored files may have for it."""
        return other_ids(self.instance)

    def why_unrunnable(self, gpu: Gpu) -> str | None:
        """None if it can run some problem, or if no family knows."""
        try:
            fault = self.typed.requirements(gpu).fault if self.typed else None
        except MissingAbilityError:
            return None
        return str(fault) if fault else None

    @property
    def precision_losses(self) -> list[Violation]:
        """None for an instance that CK's own library registers so."""
        is_cks = any(origin.folder for origin in self.origins)
        return self.typed.precision_losses() if self.typed and not is_cks else []

    def type_string(self, gpu: Gpu) -> TypeString | None:
        """What `GetTypeString()` prints, if its family knows."""
        try:
            return self.typed.type_string(gpu) if self.typed else None
        except MissingAbilityError:
            return None

    @property
    def llvm_options(self) -> tuple[str, ...]:
        """CK's for the sources that register it, and those that its family needs."""
        of_ck = {flag for origin in self.origins for flag in origin.flags}
        return tuple(sorted(of_ck.union(self.typed.llvm_options() if self.typed else ())))
