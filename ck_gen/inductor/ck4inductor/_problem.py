"""The problem that Inductor wants ops for.

Inductor passes nothing to `gen_ops_library`, and its C++ gets too little to notice what it would
compute wrongly: no batch strides, for one. So the problem is read from the frames that ask.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple


class Operand(NamedTuple):
    dtype: str
    """Such as `torch.float16`."""
    size: tuple[Any, ...]
    """A dynamic size is a symbol, and equals only the same expression."""
    stride: tuple[Any, ...]
    offset: Any
    """Where it starts in its buffer, if it is a slice that the compiled function takes."""
    is_computed: bool
    """Whether the compiled function computes it, rather than receiving it."""

    @property
    def is_dynamic(self) -> bool:
        return not all(getattr(length, "is_number", True) for length in self.size)

    def is_packed(self, order: Sequence[int]) -> bool:
        """Whether it has no gaps or repeats, with these dimensions from the outermost."""
        for place, dimension in enumerate(order):
            inner = math.prod(self.size[other] for other in order[place + 1 :])
            if self.size[dimension] != 1 and self.stride[dimension] != inner:
                return False
        return True


class Problem(NamedTuple):
    inputs: list[Operand]
    output: Operand
    groups: int = 1
    is_transposed: bool = False


class UnreadableProblemError(Exception):
    """Inductor asks, but not in the way that ck-gen knows."""


def current_problem() -> Problem | None:
    """None if the caller is not Inductor."""
    callers = [frame for frame in _stack() if not _is_in(frame, __package__)]
    if not _is_in(callers[0], "torch._inductor"):
        return None
    template: Any = callers[0].f_locals.get("self")
    lowerings = [frame for frame in callers if _is_in(frame, "torch._inductor")]
    try:
        return Problem(
            inputs=[_operand(node) for node in template.input_nodes],
            output=_operand(template.output_node),
            groups=getattr(template, "groups", 1),
            # Not even the template is told this; only the lowering that made it knows.
            is_transposed=any(frame.f_locals.get("transposed") for frame in lowerings),
        )
    except AttributeError as error:
        raise UnreadableProblemError(error) from None


def _operand(node: Any) -> Operand:
    layout = node.get_layout()
    is_computed = node.get_name().startswith("buf")
    return Operand(
        str(layout.dtype), tuple(layout.size), tuple(layout.stride), layout.offset, is_computed
    )


def _stack() -> Iterator[FrameType]:
    """From the innermost call outward."""
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _is_in(frame: FrameType, package: str | None) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(f"{package}.")
