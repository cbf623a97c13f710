"""The problem that Inductor wants ops for.

Inductor passes nothing to `gen_ops_library`, and its C++ gets too little to notice what it would
compute wrongly: no batch strides, for one. So the problem is read from the frames that ask.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

_CK_TYPES = {
    "torch.float32": "F32",
    "torch.float16": "F16",
    "torch.bfloat16": "BF16",
    "torch.int8": "I8",
    **dict.fromkeys(("torch.float8_e4m3fn", "torch.float8_e4m3fnuz"), "F8"),
    **dict.fromkeys(("torch.float8_e5m2", "torch.float8_e5m2fnuz"), "BF8"),
}


class Operand(NamedTuple):
    dtype: str
    """Such as `torch.float16`."""
    element_bytes: int
    size: tuple[Any, ...]
    """A dynamic size is a `SymInt`. Whatever is asked of one becomes a guard of the compiled
    function, so that PyTorch compiles anew for a size with another answer."""
    stride: tuple[Any, ...]
    offset: Any
    """Where it starts in its buffer, if it is a slice that the compiled function takes."""
    is_constant: bool
    """Whether the graph holds its value, so that no kernel can still be writing it."""

    @property
    def is_dynamic(self) -> bool:
        return not all(isinstance(length, int) for length in self.size)

    @property
    def ck_type(self) -> str:
        """As ops name it, such as `BF16`."""
        return _CK_TYPES.get(self.dtype, self.dtype)

    @property
    def layout(self) -> str:
        """Of a matrix, as Inductor tells it."""
        return "Row" if self.stride[-1] == 1 else "Col"

    def is_packed(self, order: Sequence[int]) -> bool:
        """Whether it has no gaps or repeats, with these dimensions from the outermost."""
        for place, dimension in enumerate(order):
            inner = math.prod(self.size[other] for other in order[place + 1 :])
            if self.size[dimension] != 1 and self.stride[dimension] != inner:
                return False
        return True


@dataclass(frozen=True, eq=False)
class Problem:
    inputs: list[Operand]
    output: Operand
    groups: int
    is_transposed: bool
    pytorch: tuple[int, ...]
    """Its version, such as (2, 13)."""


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
        graph = sys.modules["torch._inductor.virtualized"].V.graph
        return Problem(
            inputs=[_operand(node, graph) for node in template.input_nodes],
            output=_operand(template.output_node, graph),
            groups=getattr(template, "groups", 1),
            # Not even the template is told this; only the lowering that made it knows.
            is_transposed=any(frame.f_locals.get("transposed") for frame in lowerings),
            pytorch=tuple(map(int, sys.modules["torch"].__version__.split(".")[:2])),
        )
    except (AttributeError, KeyError, ValueError) as error:
        raise UnreadableProblemError(error) from None


def _operand(node: Any, graph: Any) -> Operand:
    def number(expression: Any) -> Any:
        if getattr(expression, "is_number", True):
            return int(expression)
        return graph.sizevars.shape_env.create_symintnode(expression, hint=None)

    layout = node.get_layout()
    return Operand(
        dtype=str(layout.dtype),
        element_bytes=layout.dtype.itemsize,
        size=tuple(map(number, layout.size)),
        stride=tuple(map(number, layout.stride)),
        offset=number(layout.offset),
        is_constant=node.get_name() in graph.constants,
    )


def _stack() -> Iterator[FrameType]:
    """From the innermost call outward."""
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _is_in(frame: FrameType, package: str | None) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(f"{package}.")
