"""`derive`: an instance from the few things that its user decides."""

import contextlib
from collections.abc import Mapping
from typing import Any

from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.derivation.changing import Change, read_change
from ck_gen.derivation.nearest import explained
from ck_gen.derivation.request import NoInstanceError, read_request
from ck_gen.derivation.search import search
from ck_gen.derivation.templates import family_for, require_derivable
from ck_gen.errors import UsageError
from ck_gen.families import find_family
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.tiled import Tiled


def derive(
    base: Family | None = None,
    /,
    *,
    family: str | type[Family] | None = None,
    arch: str | None = None,
    **fields: Any,
) -> Tiled:
    """The instance with these fields, and with CK's usual choice for each of the others.

    The keys `dtype`, `epilogue`, `layout`, `tile` and `alignment` each stand for several fields.
    A `base` gives the fields that don't depend on those named. `family` defaults to that of the
    base, or to the plainest one for the GPU; if it lacks a field, one that has it takes its place.
    """
    if not isinstance(base, Family | None):
        kind = type(base).__name__
        raise UsageError(f"a base is a family object, such as entry.typed, not a {kind}")
    named = find_family(family) if isinstance(family, str) else family
    return Derivation(fields, find_gpu(arch), named, base).explaining()


class Derivation:
    def __init__(
        self,
        keys: Mapping[str, Any],
        gpu: Gpu,
        family: type[Family] | None = None,
        base: Family | None = None,
    ) -> None:
        self._gpu = gpu
        named = require_derivable(family) if family else None
        if base is None:
            request = read_request(keys, gpu)
            self._change = Change(family_for(request, named, gpu), [request])
        else:
            require_derivable(type(base))
            assert isinstance(base, Tiled)
            self._change = read_change(base, keys, named, gpu)

    def instance(self) -> Tiled:
        """Raises `NoInstanceError` if there is none."""
        family, (*closer, last) = self._change
        for request in closer:
            with contextlib.suppress(NoInstanceError):
                return search(family, request, self._gpu)
        return search(family, last, self._gpu)

    def explaining(self) -> Tiled:
        """The same, but its error takes the time to find the nearest tiles that work."""
        try:
            return self.instance()
        except NoInstanceError as error:
            family, requests = self._change
            raise explained(error.violation, family, requests[-1], self._gpu) from None
