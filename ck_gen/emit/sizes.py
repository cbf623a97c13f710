"""Problems as text: as users write them after `--size`, and as the driver reads them."""

import math
import re
from collections.abc import Sequence

from ck_gen.errors import CkGenError, UsageError, suggest
from ck_gen.families.shared.family import Family
from ck_gen.problems.kinds import kind_of
from ck_gen.problems.shape import Shape, Sizes

_NUMBER = "[0-9]{1,18}"
_POSITIONAL = re.compile(rf"{_NUMBER}([x,]{_NUMBER})+")
_NAMED = re.compile(rf"(\w+)=({_NUMBER}(?:x{_NUMBER})*)")


def shape_for(kernel: Family, given: str | Sizes) -> Shape:
    """The problem with these sizes. The others are ones that the instance can run."""
    call, shape_class = kernel.call(), kind_of(kernel.op).shape
    known = [*call.sizes, *call.strides]
    if isinstance(given, str):
        given = _parse(given, shape_class)
    for name in given:
        if name not in known:
            raise UsageError(f"unknown size '{name}'{suggest(name, known)}")
    try:
        shape = shape_class.from_sizes(given, call.sizes)
    except CkGenError as error:
        raise UsageError(error.message) from None

    for blocks in call.blocks:
        if shape.extents.get(blocks.axis, 0) % blocks.length:
            raise UsageError(
                f"a permuted input needs {blocks.axis} to be a multiple of {blocks.length}"
            )
    return shape


def _parse(text: str, shape: type[Shape]) -> Sizes:
    """Such as `128x128x512`, `128x128x512,split_k=2` or `C=64,image=14x7`."""
    sizes: dict[str, int | tuple[int, ...]] = {}
    rest, wrong_form = text.strip(), UsageError(f"write a size as {shape.size_form}")
    if positional := _POSITIONAL.match(rest):
        numbers = tuple(map(int, re.split("[x,]", positional[0])))
        if not len(shape.required_columns) <= len(numbers) <= len(shape.positional_sizes):
            raise wrong_form
        sizes |= zip(shape.positional_sizes, numbers, strict=False)
        rest = rest[positional.end() :]
    for word in filter(None, re.split(r"[,\s]", rest)):
        named = _NAMED.fullmatch(word)
        if not named:
            raise wrong_form
        if named[1] in sizes:
            raise UsageError(f"the size {named[1]} is given twice")
        numbers = tuple(map(int, named[2].split("x")))
        sizes[named[1]] = numbers if len(numbers) > 1 else numbers[0]
    return sizes


def driver_argument(
    shape: Shape, split_k: int | None = None, epilogue_state: Sequence[float] = (), **others: int
) -> str:
    """`others` are `parts`, `vectors` and `sample`, which docs/verifying.md describes."""
    settings = shape.named_sizes(split_k) | {name: int(n) for name, n in others.items() if n}
    words = [f"{name}={size}" for name, size in settings.items()]
    if not all(isinstance(n, int | float) and math.isfinite(n) for n in epilogue_state):
        raise UsageError(f"an epilogue's state is finite numbers, not {epilogue_state!r}")
    if epilogue_state:
        words.append(f"state={'/'.join(str(float(number)) for number in epilogue_state)}")
    return ",".join(words)
