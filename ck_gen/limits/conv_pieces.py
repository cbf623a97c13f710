"""How the launcher cuts a batch of images that is too large for one kernel into pieces."""

from .common import divide_up
from .conv import ConvKernel, images_at_once, why_large_images, why_large_product
from .conv_tensors import ConvProblem, with_images


def is_too_large(kernel: ConvKernel, conv: ConvProblem) -> bool:
    at_once = images_at_once(kernel, conv)
    if kernel.limits_matrices and why_large_product(kernel, conv, at_once):
        return True
    return bool(why_large_images(kernel, conv, at_once))


def images_of_piece(kernel: ConvKernel, conv: ConvProblem) -> int:
    """Those of each piece but the last, which may have fewer."""
    n = conv.input.lengths.n
    while n > 1 and is_too_large(kernel, with_images(conv, n)):
        n = divide_up(n, 2)
    return n
