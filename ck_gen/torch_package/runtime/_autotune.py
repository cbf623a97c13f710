"""Enter this package's mm in the autotuning of torch.compile."""

from typing import Any

import torch

from ._library import NAME, UnservedError
from ._ops import MM, fallbacks
from ._plans import run


def _mm(input: Any, mat2: Any, *, out: Any) -> Any:
    """With dynamic sizes, the winner also gets sizes that it wasn't timed on."""
    try:
        if out.is_contiguous():
            return run(MM, (input, mat2), out)
        return out.copy_(run(MM, (input, mat2)))
    except UnservedError as error:
        if error.lacks_signature:
            raise NotImplementedError(str(error)) from None  # Inductor then leaves it out
        fallbacks[str(error)] += 1
        return torch.mm(input, mat2, out=out)


# Inductor's code calls it by this name, and its cache keys pickle it by that name too.
_mm.__name__ = _mm.__qualname__ = f"{NAME}_mm"
globals()[_mm.__name__] = _mm


def compete_in_max_autotune() -> None:
    """From now on, `torch.compile(mode="max-autotune")` also times this package for each mm."""
    from torch._inductor import config
    from torch._inductor.kernel.mm import lazy_register_extern_choice

    # A graph from Inductor's cache calls it without having registered it.
    lazy_register_extern_choice(_mm)
    if _mm not in config.external_matmul:
        config.external_matmul = [*config.external_matmul, _mm]
