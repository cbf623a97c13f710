"""The tensors of a convolution, for the limits of all three directions."""

from typing import NamedTuple

from .common import MOST_BYTES, MOST_INDEX, Refusal, divide_up, round_up
from .extremes import largest, smallest


class Axes(NamedTuple):
    """In CK's order. For the weights, `n` counts the filters. A missing axis has length 1."""

    g: int
    n: int
    c: int
    d: int
    h: int
    w: int


class Tensor(NamedTuple):
    lengths: Axes
    strides: Axes


class Slide(NamedTuple):
    """How the filter moves along one axis of the image, or of a piece of it."""

    image: int
    output: int
    left_pad: int
    stride: int
    window: int
    """The pixels from the filter's first tap to its last."""
    dilation: int = 1


class Piece(NamedTuple):
    d: Slide
    h: Slide
    w: Slide


class ConvProblem(NamedTuple):
    """A gradient stands in the place of its tensor."""

    input: Tensor
    weights: Tensor
    output: Tensor
    whole: Piece


def pixels(tensor: Tensor) -> int:
    return tensor.lengths.d * tensor.lengths.h * tensor.lengths.w


def part(tensor: Tensor, n: int, d: int, h: int, w: int) -> Tensor:
    return Tensor(Axes(tensor.lengths.g, n, tensor.lengths.c, d, h, w), tensor.strides)


def images(tensor: Tensor, n: int) -> Tensor:
    return part(tensor, n, tensor.lengths.d, tensor.lengths.h, tensor.lengths.w)


def span(tensor: Tensor) -> int:
    """The elements from the first of one group to its last."""
    size = tensor.lengths
    step = tensor.strides
    of_image = (size.d - 1) * step.d + (size.h - 1) * step.h + (size.w - 1) * step.w
    return (size.n - 1) * step.n + (size.c - 1) * step.c + of_image + 1


def is_step(length: int, stride: int, expected: int) -> bool:
    """An axis of one element may have any stride."""
    return length == 1 or stride == expected


def has_even_pixels(tensor: Tensor) -> bool:
    size = tensor.lengths
    step = tensor.strides
    has_even_rows = is_step(size.h, step.h, size.w * step.w)
    return has_even_rows and is_step(size.d, step.d, size.h * size.w * step.w)


def has_adjacent_channels(tensor: Tensor) -> bool:
    return is_step(tensor.lengths.c, tensor.strides.c, 1)


def is_matrix(tensor: Tensor) -> bool:
    """Whether each pixel of each image lies one `w` stride after the one before."""
    has_even_images = is_step(tensor.lengths.n, tensor.strides.n, pixels(tensor) * tensor.strides.w)
    return has_adjacent_channels(tensor) and has_even_pixels(tensor) and has_even_images


def has_packed_planes(tensor: Tensor) -> bool:
    size = tensor.lengths
    step = tensor.strides
    has_rows = is_step(size.w, step.w, 1) and is_step(size.h, step.h, size.w)
    has_planes = has_rows and is_step(size.d, step.d, size.h * size.w)
    return has_planes and is_step(size.c, step.c, pixels(tensor))


def is_packed_channels_first(tensor: Tensor) -> bool:
    size = tensor.lengths
    group = size.c * pixels(tensor)
    has_groups = has_packed_planes(tensor) and is_step(size.g, tensor.strides.g, group)
    return has_groups and is_step(size.n, tensor.strides.n, size.g * group)


def is_positive(tensor: Tensor) -> bool:
    size = tensor.lengths
    step = tensor.strides
    has_elements = smallest(size.g, size.n, size.c, size.d, size.h, size.w) > 0
    return has_elements and smallest(step.g, step.n, step.c, step.d, step.h, step.w) >= 0


def has_narrow_strides(tensor: Tensor, at_once: int) -> bool:
    """Whether 32 bits hold the steps from group to group, and from part to part of the batch."""
    reaches_groups = tensor.lengths.g == 1 or tensor.strides.g <= MOST_INDEX
    reaches_parts = tensor.lengths.n == at_once or at_once * tensor.strides.n <= MOST_INDEX
    return reaches_groups and reaches_parts


def has_packed_filters(weights: Tensor, is_channels_first: bool) -> bool:
    """Whether those of one group have no gaps."""
    size = weights.lengths
    step = weights.strides
    is_channels_last = has_adjacent_channels(weights) and has_even_pixels(weights)
    has_packed_taps = is_channels_last and is_step(pixels(weights), step.w, size.c)
    is_each_packed = has_packed_planes(weights) if is_channels_first else has_packed_taps
    return is_each_packed and is_step(size.n, step.n, size.c * pixels(weights))


def has_adjacent_groups(weights: Tensor) -> bool:
    size = weights.lengths
    return is_step(size.g, weights.strides.g, size.n * size.c * pixels(weights))


def with_images(conv: ConvProblem, n: int) -> ConvProblem:
    return ConvProblem(images(conv.input, n), conv.weights, images(conv.output, n), conv.whole)


def images_of_part(conv: ConvProblem, input_bytes: int, output_bytes: int) -> int:
    """CK takes the first count of parts that divides the batch and keeps each within 2 GB."""
    batch = conv.input.lengths.n
    all_bytes = largest(span(conv.input) * input_bytes, span(conv.output) * output_bytes)
    if all_bytes <= MOST_BYTES:
        return batch
    parts = divide_up(all_bytes, MOST_BYTES)
    while parts * parts <= batch:
        if batch % parts == 0:
            return batch // parts
        parts += 1
    return 1


def transposed_reach(tensor: Tensor, tile_planes: int, tile_pixels: int) -> int:
    """The elements that CK's transposition covers, in its own whole tiles."""
    channels = tensor.lengths.g * tensor.lengths.c
    planes = round_up(round_up(tensor.lengths.n * channels, tile_planes), channels)
    return planes * round_up(pixels(tensor), tile_pixels)


def why_bad_sizes(conv: ConvProblem) -> Refusal | None:
    if not (is_positive(conv.input) and is_positive(conv.weights) and is_positive(conv.output)):
        return Refusal("size", "a length is less than 1, or a stride is negative")
    if largest(conv.input.lengths.g, conv.input.lengths.n) > MOST_INDEX:
        return Refusal("size", "it has 2^31 groups or images, or more")
    return None


def is_narrow(tensor: Tensor) -> bool:
    """Whether 32 bits hold each stride that is taken, as CK's interfaces for gradients need."""
    size = tensor.lengths
    step = tensor.strides
    of_counts = largest(step.g if size.g > 1 else 0, step.n if size.n > 1 else 0, step.c)
    of_rows = largest(step.d if size.d > 1 else 0, step.h if size.h > 1 else 0)
    return largest(of_counts, of_rows, step.w) <= MOST_INDEX


def has_packed_pixels(tensor: Tensor) -> bool:
    """Whether the images of one group have their channels last, and no gaps."""
    is_one_pixel = tensor.lengths.n * pixels(tensor) == 1
    return is_matrix(tensor) and (is_one_pixel or tensor.strides.w == tensor.lengths.c)


def is_packed_channels_last(tensor: Tensor) -> bool:
    """With its groups outermost, or else side by side in each pixel."""
    size = tensor.lengths
    step = tensor.strides
    rows = size.n * pixels(tensor)
    if has_packed_pixels(tensor) and is_step(size.g, step.g, rows * size.c):
        return True
    return is_matrix(tensor) and is_step(size.g, step.g, size.c) and step.w == size.g * size.c


def as_transposed(tensor: Tensor) -> Tensor:
    """The copy with the channels last that CK makes in its workspace."""
    size = tensor.lengths
    w = size.g * size.c
    h = size.w * w
    return Tensor(size, Axes(size.c, size.d * size.h * h, 1, size.h * h, h, w))
