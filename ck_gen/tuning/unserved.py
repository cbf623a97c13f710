"""Say why no instance can run a shape, and what to ask for instead."""

from collections import Counter
from collections.abc import Iterable, Sequence

import attrs

from ck_gen.ck.gpus import GPUS, Gpu
from ck_gen.ck.names import whole_layout
from ck_gen.derivation.for_shapes import tile_sources
from ck_gen.errors import counted
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.requirements import Violation
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature
from ck_gen.problems.signature_text import COMMON_WORDS, in_short

_CAUSES_SHOWN = 4
_TYPES_SHOWN = 8


def commonest_causes(violations: Iterable[Violation]) -> str:
    counts = Counter(violation.message for violation in violations).most_common()
    causes = [
        f"{message} ({counted(count, 'instance')})" for message, count in counts[:_CAUSES_SHOWN]
    ]
    if others := sum(count for _, count in counts[_CAUSES_SHOWN:]):
        causes.append(f"other causes ({counted(others, 'instance')})")
    return "; ".join(causes)


def why_no_signature(shape: Shape, offered: Sequence[Signature], gpu: Gpu) -> str:
    """`offered` are the signatures of the instances that are for this kind of problem."""
    if not offered and shape.layout and whole_layout(shape.layout) not in shape.usual_layouts:
        usual = ", ".join(shape.usual_layouts)
        return f"no selected instance is for it in the layout {shape.layout}; the usual are {usual}"
    if shape.dtype and shape.signature(gpu).steps and (cause := _why_underivable(shape, gpu)):
        return _why_foreign_fp8(shape.signature(gpu), gpu) or cause  # none is ever listed
    if not offered:
        text = "none of the selected instances is for this kind of problem"
        if not shape.dtype:
            return f"{text}; ck-gen derives some only for a shape with a dtype"
        cause = _why_underivable(shape, gpu)
        return f"{text}; none can be derived, as {cause}" if cause else text
    in_any_layout = attrs.evolve(shape, layout="")
    if layouts := {each.layout for each in offered if in_any_layout.asks_for(each, gpu)}:
        return f"no selected instance has this layout; there are {', '.join(sorted(layouts))}"
    asked = shape.signature(gpu)
    if cause := _why_foreign_fp8(asked, gpu):
        return cause
    dtype = without_fp8_kind(shape.dtype, gpu.fp8)
    text = f"no selected instance computes {dtype}; {_alternatives(asked, offered, gpu)}"
    if cause := _why_underivable(shape, gpu):
        text += f"; none can be derived, as {cause}"
    else:
        text += "; ck-gen derives such instances, but your sources or options leave them out"
    if asked.a.scales and not asked.a.scales.k:
        rowwise = dtype.replace("tensorwise", "rowwise")
        text += f"; if you repeat each scale for every row, write {rowwise}"
    if asked.epilogue.is_linear is None and "::" not in asked.epilogue.name:
        text += f"; after a +, the usual words are {', '.join(COMMON_WORDS)}"
    words = {word.partition(":")[0] for word in dtype.split("+")}
    if "bias" in words:
        text += "; to add the bias yourself, pass --unfused bias"
    if words & {"rowwise", "tensorwise"}:
        text += "; to apply the scales yourself, pass --unfused scales"
    return text


def _why_underivable(shape: Shape, gpu: Gpu) -> str:
    layouts = [whole_layout(shape.layout)] if shape.layout else shape.usual_layouts
    causes = [tile_sources(shape.signature(gpu, layout), gpu).why_none for layout in layouts]
    return causes[0] if causes and all(causes) else ""


def _why_foreign_fp8(asked: Signature, gpu: Gpu) -> str:
    kinds = {each.dtype.fp8_kind for each in (asked.a, asked.b, asked.c)} - {"", gpu.fp8}
    if not (kind := min(kinds, default="")):
        return ""
    gpus = ", ".join(name for name, other in GPUS.items() if f"f8_{kind}" in other.instructions)
    return (
        f"the shape is in {kind.upper()} fp8 (as on {gpus}), but {gpu.name} uses "
        f"{gpu.fp8.upper()}; convert your tensors, and write f8 in the shapes"
    )


def _alternatives(asked: Signature, offered: Sequence[Signature], gpu: Gpu) -> str:
    inputs = asked.a.dtype, asked.b.dtype
    near = [each for each in offered if (each.a.dtype, each.b.dtype) == inputs]
    types = sorted(
        {in_short(each.dtype_on(gpu)) for each in near or offered}, key=lambda t: (len(t), t)
    )
    listed = ", ".join(types[:_TYPES_SHOWN]) + (", ..." if types[_TYPES_SHOWN:] else "")
    return f"for these inputs, the dtype could be {listed}" if near else f"the types are {listed}"
