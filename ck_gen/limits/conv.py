"""The limits of a forward convolution. A is the input, B the weights, and C the output."""

from typing import NamedTuple

from .common import MOST_BYTES, Refusal, divide_up, round_up
from .conv_tensors import (
    Axes,
    ConvProblem,
    Piece,
    Slide,
    Tensor,
    has_adjacent_channels,
    has_adjacent_groups,
    has_even_pixels,
    has_narrow_strides,
    has_packed_filters,
    images,
    images_of_part,
    is_matrix,
    is_packed_channels_first,
    is_positive,
    part,
    pixels,
    span,
    transposed_reach,
    why_bad_sizes,
)
from .extremes import largest, smallest

MOST_PIECES = 16


class ConvKernel(NamedTuple):
    """What the limits need to know of an instance."""

    a_bytes: int
    b_bytes: int
    c_bytes: int
    m_per_block: int
    n_per_block: int
    k_per_block: int
    merged_groups: int = 1
    is_channels_first: bool = False
    are_weights_channels_first: bool = False
    is_transposed_first: bool = False
    """Whether CK copies the tensors to a workspace, with the channels last."""
    reads_weight_strides: bool = False
    splits_batch: bool = False
    """Whether CK takes a batch of more than 2 GB in parts."""
    cuts_images: bool = False
    """Whether CK takes an image of more than 2 GB in pieces."""
    limits_matrices: bool = False
    """Whether CK holds the GEMM's matrices to 2 GB too, though they never lie in memory."""


class ConvD(NamedTuple):
    element_bytes: int
    is_bias: bool = False


def images_at_once(kernel: ConvKernel, conv: ConvProblem) -> int:
    if kernel.splits_batch:
        return images_of_part(conv, kernel.a_bytes, kernel.c_bytes)
    return conv.input.lengths.n


def output_reach(kernel: ConvKernel, output: Tensor) -> int:
    """Its span in whole tiles. From 2 GB on, a partial tile's skipped stores land inside it."""
    step = output.strides
    rows = round_up(output.lengths.n * pixels(output), kernel.m_per_block)
    columns = round_up(output.lengths.c, kernel.n_per_block)
    if kernel.is_channels_first:
        return (divide_up(rows, pixels(output)) - 1) * step.n + columns * pixels(output)
    if kernel.merged_groups > 1:
        return (rows - 1) * step.w + 2 * (kernel.merged_groups - 1) * step.g + columns
    return (rows - 1) * step.w + columns


def can_halve(slide: Slide) -> bool:
    half = slide.output // 2
    left_end = (half - 1) * slide.stride + slide.window - slide.left_pad
    return half > 0 and half * slide.stride > slide.left_pad and left_end <= slide.image


def halved(slide: Slide, is_left: bool) -> Slide:
    half = slide.output // 2
    if is_left:
        left_end = (half - 1) * slide.stride + slide.window - slide.left_pad
        return Slide(left_end, half, slide.left_pad, slide.stride, slide.window)
    rest = slide.output - half
    remaining = slide.image - (half * slide.stride - slide.left_pad)
    image = smallest(remaining, (rest - 1) * slide.stride + slide.window)
    return Slide(image, rest, 0, slide.stride, slide.window)


def half_of(piece: Piece, is_left: bool) -> Piece:
    """CK cuts along the outermost axis that it can."""
    if can_halve(piece.d):
        return Piece(halved(piece.d, is_left), piece.h, piece.w)
    if can_halve(piece.h):
        return Piece(piece.d, halved(piece.h, is_left), piece.w)
    return Piece(piece.d, piece.h, halved(piece.w, is_left))


def count_pieces(kernel: ConvKernel, conv: ConvProblem, n: int, piece: Piece, most: int) -> int:
    """More than `most` if the piece needs more, or if one of them would be computed wrongly."""
    a = part(conv.input, n, piece.d.image, piece.h.image, piece.w.image)
    c = part(conv.output, n, piece.d.output, piece.h.output, piece.w.output)
    if largest(span(a) * kernel.a_bytes, span(c) * kernel.c_bytes) <= MOST_BYTES:
        is_right = is_matrix(c) and output_reach(kernel, c) * kernel.c_bytes <= MOST_BYTES
        return 1 if is_right else most + 1
    if most < 2 or not (can_halve(piece.d) or can_halve(piece.h) or can_halve(piece.w)):
        return most + 1
    left = count_pieces(kernel, conv, n, half_of(piece, True), most - 1)
    return left + count_pieces(kernel, conv, n, half_of(piece, False), most - left)


def why_bad_weights(kernel: ConvKernel, weights: Tensor) -> Refusal | None:
    size = weights.lengths
    step = weights.strides
    is_channels_last = has_adjacent_channels(weights) and has_even_pixels(weights)
    has_planes = kernel.are_weights_channels_first
    is_packed = has_packed_filters(weights, has_planes)
    if not (is_channels_last if kernel.reads_weight_strides else is_packed):
        return Refusal("stride", "the weights have gaps, or another order than their layout")
    # With merged groups, CK steps from tap to tap by the stride of the one channel.
    steps_by_channel = kernel.merged_groups > 1 and not has_planes and pixels(weights) > 1
    if steps_by_channel and not (is_packed and step.c == 1):
        return Refusal("stride", "merged groups need packed weights with a channel stride of 1")
    if kernel.is_transposed_first and not has_adjacent_groups(weights):
        return Refusal("stride", "the groups of the weights have gaps between them")
    groups_at_once = size.g if kernel.is_transposed_first else kernel.merged_groups
    if ((groups_at_once - 1) * step.g + span(weights)) * kernel.b_bytes > MOST_BYTES:
        return Refusal("size", "the weights span more than 2 GB")
    return None


def why_bad_layout(kernel: ConvKernel, conv: ConvProblem, at_once: int) -> Refusal | None:
    """CK reads only some of the strides, and takes the others for granted."""
    if kernel.is_channels_first:
        if not (is_packed_channels_first(conv.input) and is_packed_channels_first(conv.output)):
            return Refusal("stride", "channels-first images can have no gaps")
        return None
    if not has_adjacent_channels(conv.input):
        return Refusal("stride", "the input's channels are not adjacent")
    if kernel.merged_groups > 1 and conv.input.strides.g != conv.input.lengths.c:
        return Refusal("stride", "merged groups must be adjacent in the input")
    has_pixels = at_once * pixels(conv.output) > 1
    is_overlapping = has_pixels and conv.output.strides.w < conv.output.lengths.c
    if is_overlapping or not is_matrix(images(conv.output, at_once)):
        return Refusal("stride", "the output's pixels are not evenly spaced runs of channels")
    return None


def why_large_images(kernel: ConvKernel, conv: ConvProblem, at_once: int) -> Refusal | None:
    if kernel.cuts_images:
        if count_pieces(kernel, conv, at_once, conv.whole, MOST_PIECES) > MOST_PIECES:
            return Refusal("size", "an image doesn't fit in 16 pieces of 2 GB, in whole tiles")
        return None
    if kernel.is_transposed_first:
        tile = kernel.n_per_block
        a_bytes = transposed_reach(conv.input, tile, tile) * kernel.a_bytes
        c_bytes = transposed_reach(conv.output, tile, tile) * kernel.c_bytes
        if largest(a_bytes, c_bytes) > MOST_BYTES:
            return Refusal("size", "in whole tiles, the input or the output takes more than 2 GB")
    if span(images(conv.input, at_once)) * kernel.a_bytes > MOST_BYTES:
        return Refusal("size", "the input spans more than 2 GB")
    if output_reach(kernel, images(conv.output, at_once)) * kernel.c_bytes > MOST_BYTES:
        return Refusal("size", "in whole tiles, the output spans more than 2 GB")
    has_narrow_images = has_narrow_strides(conv.input, at_once) and has_narrow_strides(
        conv.output, at_once
    )
    if not (has_narrow_images and has_narrow_strides(conv.weights, conv.weights.lengths.n)):
        return Refusal("size", "its groups or its images lie 2^31 elements apart, or more")
    return None


def why_large_product(kernel: ConvKernel, conv: ConvProblem, at_once: int) -> Refusal | None:
    """CK means to refuse these, but multiplies in 32 bits to find them."""
    m = round_up(at_once * pixels(conv.output), kernel.m_per_block)
    n = round_up(conv.weights.lengths.n, kernel.n_per_block)
    k = round_up(conv.weights.lengths.c * pixels(conv.weights), kernel.k_per_block)
    if largest(m * k * kernel.a_bytes, n * k * kernel.b_bytes, m * n * kernel.c_bytes) > MOST_BYTES:
        return Refusal("size", "as a GEMM, it has a matrix of more than 2 GB")
    return None


def why_not_conv(kernel: ConvKernel, conv: ConvProblem) -> Refusal | None:
    if refusal := why_bad_sizes(conv):
        return refusal
    at_once = images_at_once(kernel, conv)
    if refusal := why_bad_weights(kernel, conv.weights):
        return refusal
    if refusal := why_bad_layout(kernel, conv, at_once):
        return refusal
    if refusal := why_large_images(kernel, conv, at_once):
        return refusal
    if kernel.limits_matrices:
        return why_large_product(kernel, conv, at_once)
    return None


def why_not_conv_d(
    kernel: ConvKernel, d: ConvD, conv: ConvProblem, strides: Axes
) -> Refusal | None:
    """A D has the output's lengths. Strides of 0 repeat it."""
    at_once = images_at_once(kernel, conv)
    whole = Tensor(conv.output.lengths, strides)
    if not is_positive(whole):
        return Refusal("size", "a length is less than 1, or a stride is negative")
    if d.is_bias:
        is_repeated = at_once == whole.lengths.n or strides.n == 0
        if not (has_adjacent_channels(whole) and is_repeated):
            return Refusal("stride", "a bias must be one run of channels, for all images")
        return None
    if kernel.is_channels_first and not kernel.is_transposed_first:
        if not is_packed_channels_first(whole):
            return Refusal("stride", "with channels first, a D can have no gaps")
    elif not is_matrix(images(whole, at_once)):
        return Refusal("stride", "the pixels of a D are not evenly spaced runs of channels")
    if kernel.cuts_images:
        return None  # CK itself demands the output's strides
    d_bytes = span(images(whole, at_once)) * largest(d.element_bytes, kernel.c_bytes)
    if d_bytes > MOST_BYTES or not has_narrow_strides(whole, at_once):
        return Refusal("size", "a D spans more than 2 GB")
    return None
