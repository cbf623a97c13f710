"""The problem that Inductor wants ops for.

Inductor passes nothing to `gen_ops_library`, and its C++ gets too little to notice what it would
compute wrongly: no batch strides, for one. So the problem is read from the frames that ask.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple


class Operand(NamedTuple):
    dtype: str
    """Such as `torch.float16`."""
    size: tuple[Any, ...]
    """A dynamic size is a symbol, and equals only the same expression."""
    stride: tuple[Any, ...]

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


def current_problem() -> Problem | None:
    """None if the caller is not one of Inductor's templates."""
    template = _variable_of_caller("gen_ops", "self")
    if not hasattr(template, "input_nodes"):
        return None
    return Problem(
        inputs=[_operand(node) for node in template.input_nodes],
        output=_operand(template.output_node),
        groups=getattr(template, "groups", 1),
        # Not even the template is told this.
        is_transposed=bool(_variable_of_caller("convolution", "transposed")),
    )


def _operand(node: Any) -> Operand:
    layout = node.get_layout()
    return Operand(str(layout.dtype), tuple(layout.size), tuple(layout.stride))


def _variable_of_caller(function: str, variable: str) -> Any:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != function:
        frame = frame.f_back
    return frame.f_locals.get(variable) if frame else None
