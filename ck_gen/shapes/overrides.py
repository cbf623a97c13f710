"""What `--dtype`, `--layout` and `--unfused` mean for shapes."""

import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import attrs

from ck_gen.ck.names import problem_layout
from ck_gen.errors import counted
from ck_gen.problems.dtypes import data_type, dtype_name, without_fp8_kind
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import STEPS
from ck_gen.problems.signature_text import normal_dtype
from ck_gen.spelling import comma_separated

_WORDS_OF = {"bias": ("bias",), "scales": ("rowwise", "tensorwise")}
_OF_AN_INPUT = re.compile(
    r"mx|tensorwise|(scale|preshuffled|permute_b)[0-9x]+|[ab]_op:.*", re.IGNORECASE
)

log = logging.getLogger(__name__)


def unfused(shape: Shape, steps: Collection[str]) -> Shape:
    """Without these steps of its epilogue, and those after them, which the caller will apply."""
    types, *words = shape.dtype.split("+")
    left_out = [word for step in steps for word in _WORDS_OF[step]]
    kept = list(itertools.takewhile(lambda word: word.partition(":")[0] not in left_out, words))
    later = [word for word in words[len(kept) :] if word not in left_out]
    return attrs.evolve(shape, dtype="+".join([types, *kept, *_of_the_inputs(later)]))


def _of_the_inputs(words: list[str]) -> Iterator[str]:
    """The words that describe A or B hold wherever they stand."""
    for place, word in enumerate(words):
        if _OF_AN_INPUT.fullmatch(word):
            yield word
            types_of_scales = words[place + 1 : place + 3]
            if word.lower().startswith("scale") and all(map(dtype_name, types_of_scales)):
                yield from types_of_scales


def overridden(shapes: list[Shape], dtypes: str | None, layouts: str | None) -> list[Shape]:
    """`--dtype` and `--layout` override a shape's own if they exclude it."""
    types = list(map(normal_dtype, comma_separated(dtypes)))
    orders = list(map(problem_layout, comma_separated(layouts)))
    result, count = [], 0
    for shape in shapes:
        new = list(_in_types(_in_layouts(shape, orders), types))
        count += [(each.dtype, each.layout) for each in new] != [(shape.dtype, shape.layout)]
        result += new
    if count:
        log.warning(
            "--dtype or --layout overrides the type or layout of %s", counted(count, "shape")
        )
    return result


def _in_layouts(shape: Shape, wanted: list[str]) -> Shape:
    if not (wanted and shape.layout) or any(f"{shape.layout}/".startswith(f"{o}/") for o in wanted):
        return shape
    no_gaps: dict[str, Any] = dict.fromkeys(shape.stride_columns)
    return attrs.evolve(shape, layout="", **no_gaps)


def _in_types(shape: Shape, wanted: list[str]) -> Iterator[Shape]:
    """A shape keeps its bias, scales and the like, unless `--dtype` names its own after a `+`.

    Experts keep their activation and their stage even then.
    """
    types, _, words = shape.dtype.partition("+")
    if not (wanted and shape.dtype) or any(_includes(each, shape.dtype) for each in wanted):
        yield shape
    elif not words:
        yield attrs.evolve(shape, dtype="")  # the selection then decides
    else:
        for each in wanted:
            if each in ("f8", "bf8") or data_type(each).bits == 8:  # it names only the inputs
                each = f"{each}/{each}/{types.rpartition('/')[2] or each}"
            steps = [word for word in words.split("+") if word in STEPS.get(shape.op, ())]
            yield attrs.evolve(shape, dtype="+".join([each, *(steps if "+" in each else [words])]))


def _includes(wanted: str, dtype: str) -> bool:
    """`f8` includes each type with fp8 inputs. A type with a `+` includes only itself."""
    if wanted == without_fp8_kind(wanted):
        dtype = without_fp8_kind(dtype)
    types = dtype.partition("+")[0]
    return wanted in (dtype, types) or types.split("/")[:2] == [wanted, wanted]


def in_each_type(shapes: Iterable[Shape], dtypes: str | None) -> list[Shape]:
    """A shape that has no type stands for one in each of `--dtype`."""
    # A plain `f8` there stands for any output, so it asks for no signature in particular.
    types = [
        each for each in comma_separated(dtypes) if without_fp8_kind(normal_dtype(each)) != "f8"
    ]
    typed = []
    for shape in shapes:
        is_open = types and not shape.dtype
        typed += [attrs.evolve(shape, dtype=each) for each in types] if is_open else [shape]
    return typed


def in_each_layout(shapes: Iterable[Shape], layouts: str | None) -> list[Shape]:
    """A shape that has no layout stands for one in each of `--layout`."""
    wanted = comma_separated(layouts)
    laid_out = []
    for shape in shapes:
        is_open = wanted and not shape.layout
        laid_out += [attrs.evolve(shape, layout=each) for each in wanted] if is_open else [shape]
    return laid_out
