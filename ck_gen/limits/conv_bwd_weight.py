"""The limits of a convolution's weight gradient, which reads the input and the output.

CK's GEMM has a row for each filter, a column for each tap and channel, and sums over all pixels of
all images.
"""

from typing import NamedTuple

from .common import MOST_BYTES, MOST_INDEX, Refusal, divide_up, round_up
from .conv_tensors import (
    ConvProblem,
    Tensor,
    has_adjacent_channels,
    has_adjacent_groups,
    has_packed_filters,
    has_packed_pixels,
    is_matrix,
    is_narrow,
    is_packed_channels_first,
    pixels,
    span,
    transposed_reach,
    why_bad_sizes,
    with_images,
)
from .extremes import largest


class BwdWeightKernel(NamedTuple):
    """What the limits need to know of an instance."""

    input_bytes: int
    sum_bytes: int
    """Those of the type in which the GEMM writes its results."""
    output_bytes: int
    m_per_block: int
    n_per_block: int
    k_per_block: int
    input_vector: int
    merged_groups: int = 1
    takes_split_k: bool = True
    is_pointwise: bool = False
    is_channels_first: bool = False
    """If so, CK copies the images to a workspace, with the channels last."""
    are_weights_channels_first: bool = False
    reads_image_strides: bool = True
    has_workspace: bool = False
    """Whether the GEMM writes its sums there."""
    is_explicit: bool = False
    """Whether it hands the tensors to a batched GEMM, which the next two describe."""
    pads_k: bool = True
    split_k_step: int = 1


def pixels_to_sum(conv: ConvProblem) -> int:
    return conv.output.lengths.n * pixels(conv.output)


def adjacent_inputs(kernel: BwdWeightKernel, conv: ConvProblem) -> int:
    """The columns that lie side by side in the input: a row of the filter, or else one tap."""
    channels = conv.input.lengths.c
    row = conv.whole.w
    is_one_group = conv.input.lengths.g == 1
    has_packed_row = kernel.is_channels_first or conv.input.strides.w == channels
    is_one_run = is_one_group and has_packed_row and row.left_pad == 0 and row.dilation == 1
    return channels * conv.weights.lengths.w if is_one_run else channels


def why_unwritten_weights(kernel: BwdWeightKernel, weights: Tensor) -> Refusal | None:
    """CK clears them as one run of memory, and gives its workspace their strides."""
    size = weights.lengths
    group = size.n * size.c * pixels(weights)
    is_packed = has_packed_filters(weights, kernel.are_weights_channels_first)
    checks_one_group = kernel.is_explicit and kernel.has_workspace and weights.strides.g != group
    if not (is_packed and has_adjacent_groups(weights)) or checks_one_group:
        return Refusal("stride", "the weights have gaps, or another order than their layout")
    # From 2 GB on, the skipped stores of a partial tile wrap around and land inside.
    rows = round_up(size.n, kernel.m_per_block)
    reach = (rows - 1) * weights.strides.n + round_up(size.c * pixels(weights), kernel.n_per_block)
    takes_all_groups = kernel.are_weights_channels_first or kernel.is_explicit
    reach += (size.g - 1) * group if takes_all_groups else 0
    if reach * kernel.sum_bytes > MOST_BYTES or not is_narrow(weights):
        return Refusal("size", "in whole tiles, the weights span more than 2 GB")
    return None


def why_unread_images(kernel: BwdWeightKernel, conv: ConvProblem) -> Refusal | None:
    if kernel.is_channels_first:
        if not (is_packed_channels_first(conv.input) and is_packed_channels_first(conv.output)):
            return Refusal("stride", "channels-first images can have no gaps")
        return None
    if not is_matrix(conv.output):
        return Refusal("stride", "the output's pixels are not evenly spaced runs of channels")
    if not has_adjacent_channels(conv.input) or (kernel.is_pointwise and not is_matrix(conv.input)):
        return Refusal("stride", "the input's pixels are not evenly spaced runs of channels")
    are_packed = has_packed_pixels(conv.input) and has_packed_pixels(conv.output)
    if not (kernel.reads_image_strides or are_packed):
        return Refusal("stride", "in 1D, the images can have no gaps")
    return None


def why_no_merging(kernel: BwdWeightKernel, conv: ConvProblem) -> Refusal | None:
    size = conv.weights.lengths
    if size.n > 1 or size.c > 1:
        return Refusal("specialization", "an instance that merges groups needs C = 1 and K = 1")
    if pixels(conv.weights) * kernel.merged_groups > kernel.n_per_block:
        return Refusal("groups", "the taps of the merged groups don't fit into n_per_block")
    are_adjacent = conv.input.strides.g == 1 and conv.output.strides.g == 1
    if kernel.input_vector > 1 and not (are_adjacent or kernel.is_channels_first):
        return Refusal("stride", "merged groups must be adjacent in the input and the output")
    return None


def merged_span(kernel: BwdWeightKernel, tensor: Tensor) -> int:
    return span(tensor) + (kernel.merged_groups - 1) * tensor.strides.g


def why_many_pixels(kernel: BwdWeightKernel, conv: ConvProblem) -> Refusal | None:
    if kernel.is_channels_first:
        of_input = transposed_reach(conv.input, kernel.m_per_block, kernel.n_per_block)
        of_output = transposed_reach(conv.output, kernel.m_per_block, kernel.n_per_block)
        if largest(of_input * kernel.input_bytes, of_output * kernel.output_bytes) > MOST_BYTES:
            return Refusal("size", "in whole tiles, the input or the output takes more than 2 GB")
    # A GEMM counts a repeated pixel each time.
    repeated = pixels_to_sum(conv) if kernel.is_explicit else 0
    of_input = largest(merged_span(kernel, conv.input), repeated * conv.input.lengths.c)
    of_output = largest(merged_span(kernel, conv.output), repeated * conv.output.lengths.c)
    if largest(of_input * kernel.input_bytes, of_output * kernel.output_bytes) > MOST_BYTES:
        return Refusal("size", "the input or the output spans more than 2 GB")
    if not (is_narrow(conv.input) and is_narrow(conv.output)):
        return Refusal("size", "its groups lie 2^31 elements apart, or more")
    return None


def why_no_weight_split(kernel: BwdWeightKernel, depth: int, split_k: int) -> Refusal | None:
    if split_k < 1 or (split_k > 1 and not kernel.takes_split_k):
        return Refusal("split-k", "its kernels can't add the parts of such a split")
    if round_up(depth, split_k * kernel.k_per_block) > MOST_INDEX:
        return Refusal("size", "in whole steps, it sums over 2^31 pixels or more")
    if not kernel.pads_k and depth % (split_k * kernel.k_per_block) != 0:
        return Refusal("padding", "the pixels are not a multiple of split_k * k_per_block")
    each = divide_up(depth, split_k * kernel.split_k_step) * kernel.split_k_step
    if kernel.is_explicit and each * (split_k - 1) >= depth:
        return Refusal("split-k", "the pixels leave nothing for the last part of the split")
    return None


def why_not_bwd_weight(kernel: BwdWeightKernel, conv: ConvProblem, split_k: int) -> Refusal | None:
    if refusal := why_bad_sizes(conv):
        return refusal
    if kernel.merged_groups > 1:
        if refusal := why_no_merging(kernel, conv):
            return refusal
    elif adjacent_inputs(kernel, conv) % kernel.input_vector != 0:
        return Refusal("vector", "a vector of the input would span taps that aren't adjacent")
    if refusal := why_unwritten_weights(kernel, conv.weights):
        return refusal
    if refusal := why_unread_images(kernel, conv):
        return refusal
    if refusal := why_many_pixels(kernel, conv):
        return refusal
    return why_no_weight_split(kernel, pixels_to_sum(conv), split_k)


def images_of_weight_piece(kernel: BwdWeightKernel, conv: ConvProblem) -> int:
    """The launcher cuts a batch that is too large. The last piece may have fewer images."""
    n = conv.input.lengths.n
    while n > 1 and why_many_pixels(kernel, with_images(conv, n)):
        n = divide_up(n, 2)
    return n
