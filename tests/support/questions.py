"""Seeded problems to ask an instance about: ordinary ones, and ones around each of its limits."""

import math
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import attrs

from ck_gen import CkGenError, ConvShape, GemmShape, GroupedGemmShape, MoeShape
from ck_gen.limits import conv, conv_bwd_data, gemm, grouped_gemm, moe
from ck_gen.limits.conv_tensors import Tensor
from ck_gen.problems.kinds import kind_of
from ck_gen.problems.signature import named_order

LIMIT = 2**31


class Question(NamedTuple):
    numbers: list[int]
    """For the compiled instance."""
    why_not: Callable
    """Our own answer, given the instance's requirements."""


def size(rng, tile):
    step = rng.choice([tile, tile, tile, tile, 8, 4, 1])
    return step * rng.randint(1, rng.choice([3, 12, 12, 40, 40, 300]) * tile // step)


def near(rng, number, step=1):
    """On either side of a number, in steps."""
    steps = number // step + rng.choice([-40, -2, -1, 0, 0, 1, 2, number // step, 3 * number])
    return min(max(steps, 1), (LIMIT - 1) // step) * step


def gemm_question(kernel, gpu, rng):
    facts, ds, *_ = kernel.limits()
    tile = kernel.tile_sizes()
    sizes = {name: size(rng, tile[name]) for name in "MNK"}
    matrices = {"lda": (facts.a, "MK"), "ldb": (facts.b, "KN"), "ldc": (facts.c, "MN")}
    if rng.random() < 0.25:  # a packed matrix of about 2 GB
        matrix, axes = rng.choice(list(matrices.values()))
        grown, other = rng.sample(axes, 2)
        most = LIMIT * matrix.per_byte // matrix.element_bytes // sizes[other]
        sizes[grown] = near(rng, most, rng.choice([1, 16, tile[grown]]))

    pack = facts.packed_size  # CK's argument can't say anything less
    sizes["K"] = max(sizes["K"] // pack, 1) * pack

    def stride(matrix, axes):
        lengths = [sizes[axis] for axis in axes]
        packed, lines = gemm.line_length(matrix, *lengths), gemm.line_count(matrix, *lengths)
        at_limit = near(rng, LIMIT * matrix.per_byte // matrix.element_bytes // lines)
        others = [0, packed - 1, min(packed + rng.choice([1, 8]), LIMIT - 1), at_limit, at_limit]
        return packed if rng.random() < 0.8 else rng.choice(others)

    strides = {name: stride(*each) for name, each in matrices.items()}
    strides |= {name: strides[name] // pack * pack for name in ("lda", "ldb")}
    ldd = stride(ds[0], "MN") if ds and rng.random() < 0.3 else 0
    batch = rng.choice([1, 2, 3, 4, 2000]) if kernel.takes_batch else 1
    split_k = rng.choice([1, 1, 1, 2, 3, 16]) if kernel.takes_split_k else 1
    shape = GemmShape(*sizes.values(), batch, split_k, **strides)
    problem = kernel.requirements(gpu).problem(shape, split_k)
    if problem.batch_stride_c >= LIMIT:
        problem = problem._replace(batch=1, batch_stride_c=0)
        shape = GemmShape(*sizes.values(), 1, split_k, **strides)

    def why_not(needs):
        of_ds = (gemm.why_not_gemm_d(d, problem, ldd) for d in ds)
        return needs.why_not(shape) or next(filter(None, of_ds), None)

    return Question([*problem, ldd], why_not)


def grouped_question(kernel, gpu, rng):
    """CK is asked about the shortest group and the longest that the launcher may describe."""
    facts, tile, ragged = kernel.kernel_limits(), kernel.tile_sizes(), rng.choice("MMMMNK")
    sizes = {name: size(rng, tile[name]) for name in "MNK"}
    if rng.random() < 0.3:  # a matrix of about 2 GB
        grown, other = rng.sample("MNK", 2)
        sizes[grown] = near(rng, LIMIT // 2 // sizes[other], rng.choice([16, tile[grown]]))
    shape = GroupedGemmShape(*sizes.values(), 4, ragged)
    axes = grouped_gemm.GemmAxes(*(name == ragged for name in "MNK"))
    whole = gemm.packed_gemm(facts, *sizes.values(), 1, 1)
    longest = grouped_gemm.longest_group(facts, whole, axes)
    groups = longest, longest._replace(**{ragged.lower(): 1})
    numbers = [number for each in groups for number in (*each[:3], each.lda, each.ldb, each.ldc)]
    return Question(numbers, lambda needs: needs.why_not(shape))


def moe_question(kernel, gpu, rng):
    """Half are layers, as the launcher pads them. The others go to CK as they are."""
    facts, topk = kernel.moe_limits(), rng.choice([1, 2, 8, 8, 127, 128])
    n, k = size(rng, facts.n_multiple), size(rng, facts.k_per_block)
    tokens = rng.choice([1, 77, 4096, near(rng, LIMIT // (2 * rng.choice([n, k]) * topk))])
    if rng.random() < 0.5:
        strides = [length + rng.choice([0] * 9 + [16]) for length in (k, n)]
        own = moe.MoeGemm(tokens, topk, n, k, *strides)
        return Question(list(own), lambda needs: needs.fault or moe.why_not_moe_gemm(facts, own))
    layer = kernel.requirements(gpu).with_widths(MoeShape(tokens, 1, 1, topk, topk), n, k)
    piece, *_ = kernel.requirements(gpu).pieces(layer)

    def why_not(needs):
        """CK's argument doesn't have the number of experts."""
        any_offsets = facts._replace(most_weights=2**63)
        return attrs.evolve(needs, limits=any_offsets).why_not(piece)

    return Question(list(moe.moe_gemm(facts, piece.sizes)), why_not)


def conv_shape(kernel, rng):
    axes, width = kernel.spatial_dims, rng.choice([1, 1, 3])
    merges = kernel.tuning().tile.merged_groups > 1
    needs_depthwise = kernel.is_depthwise() if kernel.op == "conv_fwd" else merges
    is_depthwise = rng.random() < (0.8 if needs_depthwise else 0.1)
    sides, batches = [4, 7, 8, 16, 16], [1, 2, 8, 32, 36, 256]
    if rng.random() < 0.2:  # around 2 GB in each image
        sides = [round((pixels * 1e6) ** (1 / axes)) for pixels in (1, 3, 7, 30)]
        sides, batches = [*sides, 2 ** (22 // axes), 2], [1, 2]
    elif rng.random() < 0.2:  # around 2 GB in the batch, or in its parts
        batches = [near(rng, 2**power) for power in range(12, 19)]
    try:
        return ConvShape(
            groups=rng.choice([32, 64, 96, 12] if is_depthwise else [1, 1, 2, 3]),
            n=rng.choice(batches),
            c=1 if is_depthwise else rng.choice([size(rng, 16), 256]),
            k=rng.choice([size(rng, 16), 256]),
            image=[rng.choice(sides) for _ in range(axes)],
            filter=width,
            stride=rng.choice([1, 1, 1, 2]),
            pad=rng.choice([0, width // 2, width // 2, width // 2, 1]),
            gap=rng.choice([0] * 8 + [8, 2**20]),
        )
    except CkGenError:  # beyond 32 bits
        return conv_shape(kernel, rng)


def gradient_shape(kernel, rng):
    forward = conv_shape(kernel, rng)
    changes = {"dilation": rng.choice([1, 1, 1, 2]), "layout": kernel.signature().layout}
    if kernel.is_pointwise and rng.random() < 0.7:
        changes |= {"filter": 1, "stride": 1, "pad": 0}
    if forward.c == 1 and rng.random() < 0.8:
        changes["k"] = 1
    try:
        split_k = rng.choice([1, 1, 1, 2, 3, 16, 128])
        return kind_of(kernel.op).shape.of(forward, split_k=split_k, **changes)
    except CkGenError:
        return gradient_shape(kernel, rng)


def why_not_strided(needs, shape, problem):
    """For tensors of this shape with any strides."""
    with mock.patch.object(type(needs), "problem", return_value=problem):
        return needs.why_not(shape)


def conv_question(kernel, gpu, rng):
    """For any direction. CK's interfaces for gradients have 32 bits for a stride."""
    facts, ds, *_ = kernel.limits()
    is_forward, axes = kernel.op == "conv_fwd", kernel.spatial_dims
    shape = (conv_shape if is_forward else gradient_shape)(kernel, rng)
    problem = kernel.requirements(gpu).problem(shape)
    if rng.random() < 0.2:  # one stride that its layout doesn't have
        name, axis = rng.choice(problem._fields[:3]), rng.choice("gnc" + "dhw"[-axes:])
        lengths, strides = getattr(problem, name)
        at_limit = near(
            rng, int(LIMIT / kernel.signature().c.dtype.bytes) // getattr(lengths, axis)
        )
        changed = rng.choice([getattr(strides, axis) + 8, at_limit, 2**32])
        problem = problem._replace(**{name: Tensor(lengths, strides._replace(**{axis: changed}))})
    a, b, c = (problem[named_order(kernel.op).index(name)] for name in "abc")
    lists = [*a, *b, *c, c.strides]
    numbers = [number for each in lists for number in (*each[:3], *each[-axes:])]
    if math.prod(c.lengths) > 2**40 or (max(numbers) >= LIMIT and not is_forward):
        return conv_question(kernel, gpu, rng)

    def why_not_d(d):
        if is_forward:
            return conv.why_not_conv_d(facts, d, problem, c.strides)
        return conv_bwd_data.why_not_bwd_data_d(d, problem, c.strides)

    def why_not(needs):
        of_ds = filter(None, map(why_not_d, ds))
        return why_not_strided(needs, shape, problem) or next(of_ds, None)

    split_k = shape.requested_split_k or 1
    return Question([*numbers, *shape.stride, *shape.dilation, *shape.pad, split_k], why_not)
