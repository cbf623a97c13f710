"""Small problems for Inductor's candidates to compute, with the tensors that users really pass."""

import importlib.metadata
import math

from tools.support import wheels

# The full sizes would take the emulator minutes each. These are odd in the same dimensions.
SHRUNK = {wheels.SQUARE: (128, 128, 1024), wheels.ODD_N: (64, 75, 1024), wheels.ODD: (37, 51, 1003)}
CHANNELS_LAST = (0, 2, 3, 1)


def tensor(dtype, *size, order=None, stride=None, **uses):
    """`order` lists the dimensions from the outermost in memory. With `start=n`, the compiled
    function takes `x[n:]`; with `is_dynamic`, the first size is a symbol; with
    `is_constant`, the graph holds it."""
    order = list(order or range(len(size)))
    packed = [math.prod(size[i] for i in order[order.index(d) + 1 :]) for d in range(len(size))]
    return {"dtype": dtype, "size": size, "stride": stride or packed, **uses}


def case(op, *tensors, is_served=True, **keywords):
    return {"op": op, "tensors": tensors, "keywords": keywords, "is_served": is_served}


def factors(dtype, letters, size, batch=()):
    m, n, k = size
    transposed = (0, 2, 1) if batch else (1, 0)
    return [
        tensor(dtype, *batch, *shape, order=transposed if letter == "c" else None)
        for shape, letter in zip([(m, k), (k, n)], letters, strict=True)
    ]


def scaled(kind, out, size, *, bias=False, dtype="f8", is_constant=True, **options):
    m, n, _ = size
    shapes = [(m, 1), (1, n)] if kind == "rowwise" else [(), ()]
    scales = [tensor("f32", *shape, is_constant=is_constant) for shape in shapes]
    biases = [tensor(out, n)] if bias else []
    return case("scaled_mm", *factors(dtype, "rc", size), *scales, *biases, out=out, **options)


def conv(dtype, layout, c=64, k=64, window=(3, 3), image=(8, 8), groups=1, op="conv", **keywords):
    order = CHANNELS_LAST if layout == "nhwc" else None
    x = tensor(dtype, 2, c, *image, order=order)
    w = tensor(dtype, k, c // groups, *window, order=order)
    return case(op, x, w, groups=groups, **{"padding": 1, **keywords})


def conv3d(dtype, c=32, k=64, order=(0, 2, 3, 4, 1), **keywords):
    x, w = tensor(dtype, 2, c, 5, 6, 7, order=order), tensor(dtype, k, c, 2, 3, 3, order=order)
    return case("conv3d", x, w, **keywords) | {"since": (2, 16)}


def is_served(case):
    """With the PyTorch that is installed."""
    version = tuple(map(int, importlib.metadata.version("torch").split(".")[:2]))
    return case["is_served"] and version >= case.get("since", ())


def _shrunk(kind, dtype, order, size=None, out=None):
    if kind == "conv":
        return conv(dtype, order)
    size = SHRUNK[size]
    if kind in ("tensorwise", "rowwise"):
        return scaled(kind, out, size)
    if kind == "addmm":
        return case(kind, tensor(dtype, size[1]), *factors(dtype, order, size))
    return case(kind, *factors(dtype, order, size, batch=(2,) if kind == "bmm" else ()))


M, N, K = SIZE = 64, 128, 512
A, B = factors("f16", "rc", SIZE)
BATCH_A, BATCH_B = factors("f16", "rc", SIZE, batch=(2,))
DEEP = 16, 32, 2048

_UNUSUAL = {
    "rowwise, N > M": scaled("rowwise", "bf16", SIZE),
    "rowwise with a bias": scaled("rowwise", "bf16", SIZE, bias=True),
    "tensorwise with a bias": scaled("tensorwise", "bf16", SIZE, bias=True),
    "tensorwise, scales that it is passed": scaled(
        "tensorwise", "bf16", SIZE, is_constant=False, is_served=False
    ),
    "rowwise, odd N": scaled("rowwise", "bf16", (64, 75, 512)),
    "rowwise, split-K": scaled("rowwise", "bf16", DEEP, split_k=2),
    "scaled_mm of another GPU's fp8": scaled(
        "rowwise", "bf16", SIZE, dtype="f8_ocp", is_served=False
    ),
    "mm, broadcast A": case("mm", tensor("f16", M, K, stride=(0, 1)), B),
    "mm, sliced A and B": case(
        "mm", tensor("f16", M, K, stride=(K + 24, 1)), tensor("f16", K, N, stride=(1, K + 3))
    ),
    "mm of a slice that it takes": case("mm", tensor("f16", 2 * M, K, start=M), B, is_served=False),
    "rowwise, a bias of (1, N)": case(
        "scaled_mm",
        *scaled("rowwise", "bf16", SIZE)["tensors"],
        tensor("bf16", 1, N),
        out="bf16",
        is_served=False,
    ),
    "conv nchw, a dynamic batch": case(
        "conv",
        tensor("f16", 2, 64, 8, 8, is_dynamic=True),
        tensor("f16", 64, 64, 3, 3),
        is_served=False,
    ),
    "mm, split-K": case("mm", *factors("f16", "rc", DEEP), split_k=2),
    "addmm, alpha and beta": case("addmm", tensor("f16", N), A, B, alpha=0.5, beta=-2),
    "addmm, a bias of (M, 1)": case("addmm", tensor("f16", M, 1), A, B),
    "addmm, a sliced bias of (M, N)": case("addmm", tensor("f16", M, N, stride=(N + 8, 1)), A, B),
    "addmm, one number as its bias": case("addmm", tensor("f16", 1), A, B),
    "addmm, split-K": case("addmm", tensor("f16", 32), *factors("f16", "rc", DEEP), split_k=2),
    "mm of more than 2 GB": case(
        "mm", *factors("bf16", "rc", (360000, 1024, 12288)), is_served=False
    ),
    "mm of rows that span 4 GB": case(
        "mm", tensor("f16", M, K, stride=(2**25, 1)), B, is_served=False
    ),
    "mm, a dynamic M": case("mm", tensor("f16", M, K, is_dynamic=True), B),
    "bmm, broadcast B": case(
        "bmm", BATCH_A, tensor("f16", 2, K, N, stride=(0, 1, K)), is_served=False
    ),
    "bmm, attention heads": case(
        "bmm", tensor("f16", 2, M, K, order=(1, 0, 2)), BATCH_B, is_served=False
    ),
    "bmm, sliced rows": case(
        "bmm", tensor("f16", 2, M, K, stride=(2 * M * K, K, 1)), BATCH_B, is_served=False
    ),
    "conv, stride and dilation": conv(
        "f16", "nhwc", window=(3, 2), image=(11, 9), stride=(2, 1), dilation=(1, 2)
    ),
    "conv nchw, odd image": conv("f16", "nchw", image=(7, 5)),
    "conv nchw, 3 channels": conv("f16", "nchw", c=3, window=(7, 7), image=(16, 16), stride=2),
    "conv nhwc, 3 channels": conv("f16", "nhwc", c=3, window=(7, 7), image=(16, 16), stride=2),
    "conv nchw, 1 channel": conv("f16", "nchw", c=1),
    "conv nhwc, 1 channel": conv("f16", "nhwc", c=1),
    "conv nhwc, 3 filters": conv("f16", "nhwc", k=3),
    "conv3d": conv3d("f16", stride=(1, 2, 1), padding=(1, 0, 2), dilation=(2, 1, 1)),
    "conv3d, 3 channels": conv3d("bf16", c=3, padding=1),
    "conv3d, channels first": conv3d("f16", order=None, is_served=False),
    "conv, 2 groups": conv("f16", "nhwc", groups=2, is_served=False),
    "conv, transposed": conv("f16", "nhwc", op="conv_transpose", is_served=False),
    "conv, sliced channels": case(
        "conv",
        tensor("f16", 2, 64, 8, 8, stride=(8192, 64, 8, 1)),
        tensor("f16", 64, 64, 3, 3),
        is_served=False,
    ),
}

CASES = {label: _shrunk(**problem) for label, problem in wheels.CASES.items()} | _UNUSUAL
