"""The forms in which Inductor renders an op: as it is, or with a bias and scales of its own."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import ELEMENTWISE_SCOPE, OWN_EPILOGUE_SCOPE
from ck_gen.families.shared.multi_d import c_vectors_for
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.inductor.targets import TARGETS, as_multi_d, is_general
from ck_gen.problems.dtypes import FP8_TYPES
from ck_gen.problems.shape import Shape

DONE_BY_INDUCTOR = re.compile(
    "PassThrough|(?P<rowwise>MultiplyMultiply)?(?P<tensorwise>Scale)?(?P<bias>Bilinear|Add)?"
    "(Relu|FastGelu|Clamp)?"
)
"""The epilogues for which Inductor takes a plain op. It applies any activation afterwards."""


class _Epilogue(NamedTuple):
    c_op: str
    scale_layouts: tuple[str, ...] = ()
    has_bias: bool = False


# `form_of` in ck4inductor/_prebuilt.py gives these names to Inductor's problems.
_OF_FP8 = {
    "tensorwise": _Epilogue("Scale"),
    "tensorwise+bias": _Epilogue(f"{ELEMENTWISE_SCOPE}::ScaleAdd", has_bias=True),
    "rowwise": _Epilogue("MultiplyMultiply", ("Col", "Row")),
    "rowwise+bias": _Epilogue(f"{OWN_EPILOGUE_SCOPE}::MultiplyMultiplyAdd", ("Col", "Row"), True),
}
_OF_OTHER_TYPES = {
    "plain": _Epilogue("PassThrough"),
    # The wheel mends CK's own in its header, which compiled instances don't read.
    "bias": _Epilogue(f"{OWN_EPILOGUE_SCOPE}::Bilinear", has_bias=True),
}
INDUCTORS_EPILOGUES = {
    f"{OWN_EPILOGUE_SCOPE}::Bilinear": f"{ELEMENTWISE_SCOPE}::Bilinear",
    f"{OWN_EPILOGUE_SCOPE}::MultiplyMultiplyAdd": "::MultiplyMultiplyAdd",
}
"""For each of ours, the type that Inductor's source names for the same arithmetic."""


def forms_of(kernel: XdlV3, gpu: Gpu) -> dict[str, XdlV3]:
    """By name, those that a PyTorch function can come to."""
    inputs = {kernel.a_dtype, kernel.b_dtype}
    is_fp8 = all(dtype in FP8_TYPES and dtype.endswith(gpu.fp8) for dtype in inputs)
    is_plain = inputs == {kernel.c_dtype} and is_general(kernel)
    if not TARGETS[kernel.family].adds_epilogues:
        return {"plain": kernel} if is_plain else {}
    epilogues = _OF_FP8 if is_fp8 else _OF_OTHER_TYPES if is_plain else {}
    return {name: _with(epilogue, kernel) for name, epilogue in epilogues.items()}


def _with(epilogue: _Epilogue, kernel: XdlV3) -> XdlV3:
    c_op, scale_layouts, has_bias = epilogue
    layouts = (*scale_layouts, *["Row"] * has_bias)
    return attrs.evolve(
        as_multi_d(kernel),
        c_op=c_op,
        d_layouts=layouts,
        d_dtypes=(*["f32"] * len(scale_layouts), *[kernel.c_dtype] * has_bias),
        c_vectors=c_vectors_for(kernel.c_vector, layouts),
        shuffle_dtype="f32" if layouts else kernel.shuffle_dtype,
    )


def forms_asked_by(shapes: Iterable[Shape], gpu: Gpu) -> set[str]:
    """The names of those in which Inductor may ask for these shapes."""
    names = set()
    for shape in shapes:
        asked = shape.signature(gpu) if shape.dtype else None
        if not (asked and (steps := DONE_BY_INDUCTOR.fullmatch(asked.epilogue.name))):
            names.add("plain")
            continue
        scales = [name for name in ("rowwise", "tensorwise") if steps[name]]
        scales = scales or ["tensorwise"] * bool(asked.a.scales)
        names.add("+".join([*scales, *["bias"] * bool(steps["bias"])]) or "plain")
    # Inductor takes the bias out of an addmm if it can fuse it with what follows.
    return names | {"plain"} if "bias" in names else names
