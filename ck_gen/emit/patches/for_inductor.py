"""The edits to the headers in the Inductor wheel, for the way in which Inductor calls them."""

from collections.abc import Iterator, Sequence

from ck_gen.emit.patches.patch import Patch
from ck_gen.emit.render import render

NAMESPACE = "ck4inductor"
"""Of the limits that the guards use, and the folder of their headers."""

MENDED_BILINEAR = Patch(
    "ck/tensor_operation/gpu/element/binary_element_wise_operation.hpp",
    rb"(operator\(\)<bhalf_t, float, bhalf_t>\([^}]*?\by\s*= )(y_tmp|.*convert<bhalf_t>\(y_tmp\));",
    rb"\1type_convert<bhalf_t>(y_tmp);",
    "convert Bilinear's result to bf16",
)

_CONV_MEMBERS = (
    *("a_g_n_c_wis_strides_", "b_g_k_c_xs_lengths_", "e_g_n_k_wos_strides_"),
    *("conv_filter_strides_", "input_left_pads_"),
)


def gemm_patches(header: str, output: str = "C") -> list[Patch]:
    """`output` is the letter by which the template names its output."""
    return list(_guard(header, render("inductor/gemm_guard.h", output=output), ["DsLayout"]))


def convolution_patches(header: str) -> list[Patch]:
    return list(_guard(header, render("inductor/convolution_guard.h"), _CONV_MEMBERS))


def unsplit(header: str) -> Patch:
    """Inductor splits a deep K unasked, which would add rounded parts in any order."""
    return Patch(
        header,
        rb"static auto MakeArgument\([^)]*index_t KBatch,[^)]*\)\s*\{",
        rb"\g<0>\n        KBatch = 1; // Added by ck-gen. A split would round each part of K.",
        "run a split K unsplit",
    )


def _guard(header: str, check: str, needs: Sequence[str]) -> Iterator[Patch]:
    include = f'\n#include "{NAMESPACE}/arguments.hpp" // Added by ck-gen.'
    yield Patch(header, rb"#pragma once", rb"\g<0>" + include.encode(), "include its guard")
    yield Patch(
        header,
        rb"bool IsSupportedArgument\(const Argument& arg\)\s*\{",
        rb"\g<0>\n" + check.encode(),
        "guard IsSupportedArgument",
    )
    for name in needs:
        yield Patch(header, name.encode(), rb"\g<0>", f"find {name}, which its guard needs,")
