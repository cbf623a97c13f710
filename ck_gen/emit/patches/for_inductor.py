"""The edits to the headers in the Inductor wheel, for the way in which Inductor calls them."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches import fences
from ck_gen.emit.patches.barriers import hinted_pipelines, with_ordered_barriers
from ck_gen.emit.patches.patch import Patch, why_not_applicable
from ck_gen.emit.patches.report import report_patches
from ck_gen.emit.patches.speedups import (
    ONE_WAVE_SIZE,
    QUICK_SEQUENCES,
    QUICK_ZEROS,
    Addition,
    only_wave_size,
)
from ck_gen.emit.render import render
from ck_gen.io.files import read_bytes

NAMESPACE = "ck4inductor"
"""Of the limits that the guards use, and the folder of their headers."""

log = logging.getLogger(__name__)

_MENDED_BILINEAR = Patch(
    "ck/tensor_operation/gpu/element/binary_element_wise_operation.hpp",
    rb"(operator\(\)<bhalf_t, float, bhalf_t>\([^}]*?\by\s*= )(y_tmp|.*convert<bhalf_t>\(y_tmp\));",
    rb"\1type_convert<bhalf_t>(y_tmp);",
    "convert Bilinear's result to bf16",
)

# An older tree declares it itself.
_PLAIN_CALCULATE_STRIDES = Patch(
    "ck/library/utility/host_tensor.hpp",
    rb"template <typename Layout>\s*void CalculateStrides\(",
    rb"void CalculateStrides(); // Added by ck-gen. PyTorch 2.9 defines it.\n\n    \g<0>",
    "declare a function that PyTorch 2.9 defines",
)

_CONV_MEMBERS = (
    *("a_g_n_c_wis_strides_", "b_g_k_c_xs_lengths_", "e_g_n_k_wos_strides_"),
    *("conv_filter_strides_", "input_left_pads_"),
)


def gemm_patches(header: str, output: str = "C") -> list[Patch]:
    """`output` is the letter by which the template names its output."""
    return list(_guard(header, render("patches/gemm_guard.h", output=output), ["DsLayout"]))


def convolution_patches(header: str) -> list[Patch]:
    return list(_guard(header, render("patches/convolution_guard.h"), _CONV_MEMBERS))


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


def patched_headers(
    tree: CkTree, gpus: Sequence[Gpu], groups: Iterable[Sequence[Patch]], operations: Iterable[str]
) -> dict[str, bytes]:
    """By their paths in `include`. A group of patches is applied whole, or not at all.

    `operations` are the headers of the templates that Inductor renders.
    """
    headers: dict[str, bytes] = {}

    def current(header: str) -> bytes:
        return headers.get(header) or read_bytes(tree.root / "include" / header)

    def append(addition: Addition, **context: object) -> None:
        text = f"\n// Added by ck-gen.\n{render(addition.template, **context)}"
        headers[addition.header] = current(addition.header) + text.encode()

    report_patches(tree)
    bilinear = [_MENDED_BILINEAR]
    if tree.header(_MENDED_BILINEAR.header) and (cause := why_not_applicable(bilinear, tree)):
        log.warning("%s; check the result of a bf16 addmm", cause)
    for group in (bilinear, [_PLAIN_CALCULATE_STRIDES], *groups):
        for patch in () if why_not_applicable(group, tree) else group:
            headers[patch.header] = patch.applied_to(current(patch.header)) or current(patch.header)

    if tree.header(fences.HEADER):
        text = current(fences.HEADER).decode()
        headers[fences.HEADER] = (fences.with_fences(tree, text) or text).encode()
    for header in hinted_pipelines(tree, operations):
        headers[header] = with_ordered_barriers(current(header).decode()).encode()
    if wave_size := only_wave_size(tree, gpus):
        append(ONE_WAVE_SIZE, wave_size=wave_size)
    for addition in (QUICK_SEQUENCES, QUICK_ZEROS):
        if addition.applies_in(tree):
            append(addition)
    return headers
