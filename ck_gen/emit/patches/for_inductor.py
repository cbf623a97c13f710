"""The edits to the headers in the Inductor wheel, for the way in which Inductor calls them."""

from collections.abc import Iterator

from ck_gen.emit.patches.patch import Patch
from ck_gen.emit.render import render

NAMESPACE = "ck4inductor"
"""Of the limits that the guards use, and the folder of their headers."""

MENDED_BILINEAR = Patch(
    "ck/tensor_operation/gpu/element/binary_element_wise_operation.hpp",
    rb"(operator\(\)<bhalf_t, float, bhalf_t>\([^}]*?\by\s*= )y_tmp;",
    rb"\1type_convert<bhalf_t>(y_tmp);",
    "convert Bilinear's result to bf16",
)


def gemm_patches(header: str, output: str = "C") -> list[Patch]:
    """`output` is the letter by which the template names its output."""
    return list(_guard(header, render("inductor/gemm_guard.h", output=output)))


def convolution_patches(header: str) -> list[Patch]:
    return list(_guard(header, render("inductor/convolution_guard.h")))


def unsplit(header: str) -> Patch:
    """Inductor splits a deep K unasked, which would add rounded parts in any order."""
    return Patch(
        header,
        rb"static auto MakeArgument\([^)]*index_t KBatch,[^)]*\)\s*\{",
        rb"\g<0>\n        KBatch = 1; // Added by ck-gen. A split would round each part of K.",
        "run a split K unsplit",
    )


def _guard(header: str, check: str) -> Iterator[Patch]:
    include = f'\n#include "{NAMESPACE}/arguments.hpp" // Added by ck-gen.'
    yield Patch(header, rb"#pragma once", rb"\g<0>" + include.encode(), "include its guard")
    yield Patch(
        header,
        rb"bool IsSupportedArgument\(const Argument& arg\)\s*\{",
        rb"\g<0>\n" + check.encode(),
        "guard IsSupportedArgument",
    )
