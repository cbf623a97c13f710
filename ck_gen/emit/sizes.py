"""Problems as text: as users write them after `--size`, and as the driver reads them."""

import math
import re
from collections.abc import Mapping, Sequence

from ck_gen.errors import CkGenError, UsageError, suggest
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.shapes import MAY_BE_ZERO, Shape

Sizes = Mapping[str, int | tuple[int, ...]]

_NUMBER = "[0-9]{1,18}"
_POSITIONAL = re.compile(rf"{_NUMBER}([x,]{_NUMBER}){{2,3}}")
_NAMED = re.compile(rf"(\w+)=({_NUMBER}(?:x{_NUMBER})*)")


def shape_for(kernel: Family, given: str | Sizes) -> Shape:
    """The problem with these sizes. The others are ones that the instance can run."""
    call = kernel.call()
    known = [*call.sizes, *call.strides]
    if isinstance(given, str):
        given = _parse(given, list(call.sizes))
    for name, size in given.items():
        if name not in known:
            raise UsageError(f"unknown size '{name}'{suggest(name, known)}")
        if size == 0 and name not in MAY_BE_ZERO:
            raise UsageError(f"the size {name} can't be 0")
        if isinstance(size, tuple) and name not in kernel.problem.per_axis:
            raise UsageError(f"the size {name} is one number")
    try:
        shape = kernel.problem.from_columns({**call.sizes, **given}, call.spatial_dims)
    except CkGenError as error:
        raise UsageError(error.message) from None
    for blocks in call.blocks:
        if shape.sizes[blocks.axis] % blocks.length:
            raise UsageError(
                f"a permuted input needs {blocks.axis} to be a multiple of {blocks.length}"
            )
    return shape


def _parse(text: str, names: list[str]) -> Sizes:
    """Such as `128x128x512`, `128x128x512,split_k=2` or `C=64,image=14x7`."""
    sizes: dict[str, int | tuple[int, ...]] = {}
    rest = text.strip()
    if "M" in names and (positional := _POSITIONAL.match(rest)):
        sizes |= zip("MNKB", map(int, re.split("[x,]", positional[0])), strict=False)
        rest = rest[positional.end() :]
    for word in filter(None, re.split(r"[,\s]", rest)):
        named = _NAMED.fullmatch(word)
        if not named:
            raise UsageError(f"write a size as {','.join(f'{name}=...' for name in names)}")
        if named[1] in sizes:
            raise UsageError(f"the size {named[1]} is given twice")
        numbers = tuple(map(int, named[2].split("x")))
        sizes[named[1]] = numbers if len(numbers) > 1 else numbers[0]
    return sizes


def driver_argument(shape: Shape, epilogue_state: Sequence[float] = ()) -> str:
    words = [f"{name}={size}" for name, size in shape.columns().items()]
    if not all(isinstance(n, int | float) and math.isfinite(n) for n in epilogue_state):
        raise UsageError(f"an epilogue's state is finite numbers, not {epilogue_state!r}")
    if epilogue_state:
        words.append(f"state={'/'.join(str(float(number)) for number in epilogue_state)}")
    return ",".join(words)
