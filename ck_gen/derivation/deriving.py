"""`derive`: an instance from the few things that its user decides."""

import contextlib
from collections.abc import Mapping
from typing import Any

from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.derivation.alignment import require_known_sizes
from ck_gen.derivation.changing import Change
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
    `op` asks for a gradient of a convolution, in any family.
    A `base` gives the fields that don't depend on those named. `family` defaults to that of the
    base, or to the plainest one for the GPU; it gives way if it can't compute what is asked.
    """
    if not isinstance(base, Family | None):
        kind = type(base).__name__
        raise UsageError(
            f"a base is a family object, such as entry.typed, but this is of type {kind}"
        )
    named = family if isinstance(family, type | None) else find_family(str(family))
    return Derivation(fields, find_gpu(arch), named, base).instance(explain=True)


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
            self._requests = [read_request(keys, gpu, op=named.op if named else "")]
            self._family = family_for(self._requests[0], named, gpu)
            require_known_sizes(self._requests[0].alignment, self._family)
        else:
            require_derivable(type(base))
            assert isinstance(base, Tiled)
            change = Change(base, keys, gpu)
            self._family = change.family(named)
            self._requests = change.requests(self._family)

    def instance(self, *, explain: bool = False) -> Tiled:
        """With `explain`, a `NoInstanceError` takes the time to find the tiles that work."""
        *closer, last = self._requests
        for request in closer:
            with contextlib.suppress(NoInstanceError):
                return search(self._family, request, self._gpu)
        try:
            return search(self._family, last, self._gpu)
        except NoInstanceError as error:
            if not explain:
                raise
            raise explained(error.violation, self._family, last, self._gpu) from None
