"""Additions to CK's headers with which kernels compile sooner."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.io.files import read_bytes


class Addition(NamedTuple):
    """C++ that follows one of CK's headers, and takes the place of some of its templates."""

    header: str
    template: str
    purpose: str
    """It completes "ck-gen can't"."""
    needs: tuple[bytes, ...]
    """Patterns that the header must match."""
    obsolete_with: tuple[bytes, ...] = ()
    """Patterns of a CK that has made the change itself."""

    def applies_in(self, tree: CkTree) -> bool:
        file = tree.header(self.header)
        text = read_bytes(file) if file else b""
        is_obsolete = any(re.search(pattern, text) for pattern in self.obsolete_with)
        return all(re.search(pattern, text) for pattern in self.needs) and not is_obsolete


ONE_WAVE_SIZE = Addition(
    "ck/tensor_operation/gpu/device/device_base.hpp",
    "patches/one_wave_size",
    "skip the kernels for the other wave size",
    needs=(
        rb"template\s*<(\s*index_t \w+,){6}\s*bool IsWave64>\s*"
        rb"static constexpr auto GetNXdlPerWave2\(\)",
    ),
)
QUICK_SEQUENCES = Addition(
    "ck/utility/sequence.hpp",
    "patches/quick_sequences",
    "replace the recursive templates that sort sequences",
    needs=(b"sorted_sequence_uniquify_impl", b"sequence_map_inverse_impl"),
    obsolete_with=(
        rb"struct\s+(sequence_unique_sort|is_valid_sequence_map|sequence_map_inverse)\s*<",
    ),
)
QUICK_ZEROS = Addition(
    "ck/utility/statically_indexed_array_multi_index.hpp",
    "patches/quick_zeros",
    "shorten the function that makes an index of zeros",
    needs=(rb"auto make_zero_multi_index\(\)\s*\{\s*return unpack\(",),
)
QUICK_SUBSETS = Addition(
    "ck/utility/container_helper.hpp",
    "patches/quick_subsets",
    "shorten the function that sets a part of an index",
    needs=(
        rb"void\s+set_container_subset\("
        rb"Tuple<\w+\.{3}>& \w+, Sequence<\w+\.{3}> \w+, const Tuple<\w+\.{3}>& \w+\)",
    ),
)
QUICK_CURVES = Addition(
    "ck/tensor_description/tensor_space_filling_curve.hpp",
    "patches/quick_curves",
    "replace the lambdas that follow a space-filling curve",
    needs=(
        rb"template\s*<(\s*typename \w+,){3}\s*bool SnakeCurved[^>]*>"
        rb"[^;{]*struct SpaceFillingCurve",
        rb"forward_sweep_\(idim\) = tmp % 2 == 0;",
        rb"container_reorder_given_old2new\(ordered_idx, dim_access_order\) \*",
    ),
)
FOR_LEAN_BUILDS = QUICK_SUBSETS, QUICK_CURVES
"""These may change the machine code, as the first does the registers of a few kernels."""
ADDITIONS = ONE_WAVE_SIZE, QUICK_SEQUENCES, QUICK_ZEROS
"""These leave the machine code as it is, which `make same-code` checks."""


def only_wave_size(tree: CkTree, gpus: Sequence[Gpu]) -> int | None:
    """None for GPUs of both sizes, and for a CK that builds its kernels in another way."""
    sizes = {gpu.wave_size for gpu in gpus}
    return sizes.pop() if len(sizes) == 1 and ONE_WAVE_SIZE.applies_in(tree) else None
