"""The limits of a convolution's data gradient, which reads the output and writes the input.

Along an axis with a stride, CK has a GEMM for each offset within the stride, and calls that offset
a tilde. Each GEMM has a row for each step of the stride, and takes only some taps of the filter.
"""

from typing import NamedTuple

from .common import MOST_BYTES, MOST_INDEX, Refusal, common_divisor, divide_up, round_up
from .conv_tensors import (
    Axes,
    ConvProblem,
    Piece,
    Slide,
    Tensor,
    as_transposed,
    has_adjacent_channels,
    has_adjacent_groups,
    has_narrow_strides,
    has_packed_filters,
    has_packed_pixels,
    images,
    images_of_part,
    is_matrix,
    is_narrow,
    is_packed_channels_first,
    is_packed_channels_last,
    is_positive,
    pixels,
    span,
    transposed_reach,
    why_bad_sizes,
    with_images,
)
from .extremes import largest, smallest


class BwdDataKernel(NamedTuple):
    """What the limits need to know of an instance."""

    input_bytes: int
    weight_bytes: int
    output_bytes: int
    m_per_block: int
    n_per_block: int
    k_per_block: int
    takes_split_k: bool = False
    is_pointwise: bool = False
    is_channels_first: bool = False
    are_weights_channels_first: bool = False
    is_transposed_first: bool = False
    """Whether CK copies the tensors to a workspace, with the channels last."""
    reads_output_strides: bool = True
    has_nonlinear_epilogue: bool = False
    has_ds: bool = False
    pads_m: bool = True
    pads_n: bool = True
    takes_steps_in_pairs: bool = False


class BwdDataD(NamedTuple):
    element_bytes: int


def taps(slide: Slide) -> int:
    return (slide.window - 1) // slide.dilation + 1


def tildes(slide: Slide) -> int:
    return slide.stride // common_divisor(slide.stride, slide.dilation)


def gemm_count(slide: Slide) -> int:
    """A tilde that no tap reaches has no GEMM."""
    return smallest(tildes(slide), taps(slide))


def first_row(slide: Slide) -> int:
    return largest(slide.left_pad - slide.dilation * (tildes(slide) - 1), 0) // slide.stride


def row_count(slide: Slide) -> int:
    reached = slide.output + divide_up(slide.window - 1, slide.stride)
    in_image = divide_up(slide.left_pad + slide.image - 1, slide.stride) + 1
    return smallest(reached, in_image) - first_row(slide)


def rows_of_an_image(whole: Piece) -> int:
    return row_count(whole.d) * row_count(whole.h) * row_count(whole.w)


def first_pixel(slide: Slide) -> int:
    """That of any GEMM's first row. It is negative in the padding."""
    return first_row(slide) * slide.stride - slide.left_pad


def last_pixel(slide: Slide) -> int:
    of_first_gemm = first_pixel(slide) + (row_count(slide) - 1) * slide.stride
    return of_first_gemm + (gemm_count(slide) - 1) * slide.dilation


def covers_axis(slide: Slide) -> bool:
    """Whether each pixel is a row of some GEMM. CK only clears the others."""
    starts_in_time = (slide.stride - 1) * slide.dilation < slide.left_pad + slide.stride
    return gemm_count(slide) == slide.stride and starts_in_time


def images_in_one_part(kernel: BwdDataKernel, conv: ConvProblem) -> int:
    if not kernel.is_transposed_first:
        return images_of_part(conv, kernel.input_bytes, kernel.output_bytes)
    copies = ConvProblem(
        as_transposed(conv.input), conv.weights, as_transposed(conv.output), conv.whole
    )
    return images_of_part(copies, kernel.input_bytes, kernel.output_bytes)


def input_reach(kernel: BwdDataKernel, written: Tensor, whole: Piece) -> int:
    """Its span with the padding, in whole tiles. From 2 GB on, skipped stores land inside it."""
    step = written.strides
    rows = round_up(written.lengths.n * rows_of_an_image(whole), kernel.m_per_block)
    last_image = (divide_up(rows, rows_of_an_image(whole)) - 1) * step.n
    columns = round_up(written.lengths.c, kernel.n_per_block)
    if kernel.is_channels_first and not kernel.is_transposed_first:
        return last_image + columns * pixels(written)
    first = first_pixel(whole.d) * step.d + first_pixel(whole.h) * step.h
    first += first_pixel(whole.w) * step.w
    last = last_pixel(whole.d) * step.d + last_pixel(whole.h) * step.h
    last += last_pixel(whole.w) * step.w
    return largest(last_image + last + columns, span(written) - first)


def why_large_data(kernel: BwdDataKernel, conv: ConvProblem) -> Refusal | None:
    at_once = images_in_one_part(kernel, conv)
    if kernel.has_ds and at_once < conv.input.lengths.n:
        return Refusal("size", "CK splits a batch of more than 2 GB, but not its D")
    read = images(conv.output, at_once)
    written = images(conv.input, at_once)
    if kernel.is_transposed_first:
        of_input = transposed_reach(written, kernel.n_per_block, kernel.m_per_block)
        of_output = transposed_reach(read, kernel.n_per_block, kernel.m_per_block)
        if largest(of_input * kernel.input_bytes, of_output * kernel.output_bytes) > MOST_BYTES:
            return Refusal("size", "in whole tiles, the input or the output takes more than 2 GB")
        written = as_transposed(written)
    if span(read) * kernel.output_bytes > MOST_BYTES:
        return Refusal("size", "the output spans more than 2 GB")
    if input_reach(kernel, written, conv.whole) * kernel.input_bytes > MOST_BYTES:
        return Refusal("size", "with its padding, in whole tiles, the input spans more than 2 GB")
    reaches_input = is_narrow(conv.input) and has_narrow_strides(conv.input, at_once)
    if not (reaches_input and is_narrow(conv.output) and has_narrow_strides(conv.output, at_once)):
        return Refusal("size", "its groups or its images lie 2^31 elements apart, or more")
    return None


def why_unread_weights(kernel: BwdDataKernel, weights: Tensor) -> Refusal | None:
    if not has_packed_filters(weights, kernel.are_weights_channels_first):
        return Refusal("stride", "the weights have gaps, or another order than their layout")
    is_copied = kernel.is_transposed_first and kernel.are_weights_channels_first
    if is_copied and not has_adjacent_groups(weights):
        return Refusal("stride", "the groups of the weights have gaps between them")
    groups_at_once = weights.lengths.g if is_copied else 1
    if groups_at_once * span(weights) * kernel.weight_bytes > MOST_BYTES or not is_narrow(weights):
        return Refusal("size", "the weights span more than 2 GB")
    return None


def why_bad_data_layout(kernel: BwdDataKernel, conv: ConvProblem, split_k: int) -> Refusal | None:
    if kernel.is_channels_first:
        if not (is_packed_channels_first(conv.input) and is_packed_channels_first(conv.output)):
            return Refusal("stride", "channels-first images can have no gaps")
        return None
    if not is_packed_channels_last(conv.input):
        return Refusal("stride", "the input's gradient has gaps, and CK would clear those instead")
    read = images(conv.output, images_in_one_part(kernel, conv))
    if not has_adjacent_channels(read) or (kernel.is_pointwise and not is_matrix(read)):
        return Refusal("stride", "the output's pixels are not evenly spaced runs of channels")
    if not kernel.reads_output_strides and not has_packed_pixels(read):
        return Refusal("stride", "with the groups outermost, the output can have no gaps")
    # CK multiplies whatever follows the last filter by zero, and a gap may hold a NaN.
    reads_on = kernel.is_pointwise and read.lengths.c % (kernel.k_per_block * split_k) != 0
    if reads_on and not (has_packed_pixels(read) or is_packed_channels_last(read)):
        return Refusal("stride", "K ends in a partial tile, which would read the output's gaps")
    return None


def taps_of_a_gemm(slide: Slide, is_first: bool) -> int:
    """The first GEMM has the most, and the last the fewest."""
    tilde = 0 if is_first else gemm_count(slide) - 1
    return divide_up(taps(slide) - tilde, tildes(slide))


def has_steps_in_pairs(kernel: BwdDataKernel, conv: ConvProblem, split_k: int) -> bool:
    whole = conv.whole
    corner = 0
    while corner < 8:
        depth = conv.output.lengths.c * taps_of_a_gemm(whole.d, corner % 2 == 0)
        depth *= taps_of_a_gemm(whole.h, corner % 4 < 2) * taps_of_a_gemm(whole.w, corner < 4)
        if divide_up(depth, kernel.k_per_block * split_k) % 2 == 1:
            return False
        corner += 1
    return True


def why_bad_gemms(kernel: BwdDataKernel, conv: ConvProblem, split_k: int) -> Refusal | None:
    whole = conv.whole
    rows = images_in_one_part(kernel, conv) * rows_of_an_image(whole)
    if round_up(rows, kernel.m_per_block) > MOST_INDEX:
        return Refusal("size", "as a GEMM, it has 2^31 rows or more")
    if not kernel.pads_m and rows % kernel.m_per_block != 0:
        return Refusal("padding", "the GEMM's M is not a multiple of m_per_block, and isn't padded")
    if not kernel.pads_n and conv.input.lengths.c % kernel.n_per_block != 0:
        return Refusal("padding", "C is not a multiple of n_per_block, and isn't padded")
    if kernel.takes_steps_in_pairs and not has_steps_in_pairs(kernel, conv, split_k):
        return Refusal("loops", "the pipeline takes steps in pairs, but a GEMM has an odd number")
    is_covered = covers_axis(whole.d) and covers_axis(whole.h) and covers_axis(whole.w)
    if kernel.has_nonlinear_epilogue and not is_covered:
        return Refusal("epilogue", "no tap reaches some pixels, and those would skip the epilogue")
    return None


def why_not_bwd_data(kernel: BwdDataKernel, conv: ConvProblem, split_k: int) -> Refusal | None:
    if refusal := why_bad_sizes(conv):
        return refusal
    if split_k < 1 or (split_k > 1 and not kernel.takes_split_k):
        return Refusal("split-k", "a split takes atomic adds of 32 bits, and no epilogue")
    if refusal := why_unread_weights(kernel, conv.weights):
        return refusal
    if refusal := why_bad_data_layout(kernel, conv, split_k):
        return refusal
    if refusal := why_large_data(kernel, conv):
        return refusal
    return why_bad_gemms(kernel, conv, split_k)


def why_not_bwd_data_d(d: BwdDataD, conv: ConvProblem, strides: Axes) -> Refusal | None:
    """A D has the input's lengths. Strides of 0 repeat it."""
    whole = Tensor(conv.input.lengths, strides)
    if not (is_positive(whole) and has_adjacent_channels(whole)):
        return Refusal("stride", "a D has a negative stride, or its channels are not adjacent")
    if span(whole) * d.element_bytes > MOST_BYTES or not is_narrow(whole):
        return Refusal("size", "a D spans more than 2 GB")
    return None


def images_of_data_piece(kernel: BwdDataKernel, conv: ConvProblem) -> int:
    """The launcher cuts a batch that is too large. The last piece may have fewer images."""
    n = conv.input.lengths.n
    while n > 1 and why_large_data(kernel, with_images(conv, n)):
        n = divide_up(n, 2)
    return n
