"""The rules on tiles, transfers and shuffles. Each family lists those that hold for it."""

import math
from collections.abc import Iterator, Sequence

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import DATA_TYPES
from ck_gen.families.shared.geometry import lds_bytes, shuffle_axes
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import VECTOR_WIDTHS, Tiled
from ck_gen.problems.dtypes import FP8_TYPES, data_type

_MOST_VECTOR_BYTES = 64
_LARGEST_SUGGESTION = 1024


@rule("tile")
def k1_divides_tile(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    depth = kernel.k_per_block
    for field, k1 in (("ak1", kernel.ak1), ("bk1", kernel.bk1)):
        if depth % k1:
            fitting = [width for width in VECTOR_WIDTHS if depth % width == 0]
            way_out = could_be(field, fitting)
            yield f"k_per_block = {depth} is not a multiple of {field} = {k1}{way_out}"


@rule("tile")
def waves_share_tile(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    if kernel.block_size % gpu.wave_size or kernel.block_size > gpu.most_threads:
        yield (
            f"block_size = {kernel.block_size} must be a multiple of the wave size "
            f"{gpu.wave_size}, up to {gpu.most_threads}{could_be('block_size', (64, 128, 256))}"
        )
        return
    count = kernel.block_size // gpu.wave_size
    grid = kernel.waves(gpu)
    if kernel.m_per_block % (kernel.m_xdl_per_wave * kernel.m_per_xdl):
        fault = (
            f"m_per_block = {kernel.m_per_block} is not a multiple of m_xdl_per_wave * m_per_xdl = "
            f"{kernel.m_xdl_per_wave} * {kernel.m_per_xdl}"
        )
    elif count % grid.along_m:
        fault = (
            f"m_per_block / (m_xdl_per_wave * m_per_xdl) = {grid.along_m} waves along M, which "
            f"doesn't divide the {count} waves of block_size = {kernel.block_size}"
        )
    elif kernel.n_per_block % (grid.along_n * kernel.n_per_xdl):
        fault = (
            f"n_per_block = {kernel.n_per_block} is not a multiple of the waves along N * "
            f"n_per_xdl = {grid.along_n} * {kernel.n_per_xdl}"
        )
    else:
        return
    way_out = could_be("m_xdl_per_wave", _fitting_m_xdl_per_wave(kernel, count))
    yield fault + (way_out or f"; this tile can't be shared among {count} waves at all")


def _fitting_m_xdl_per_wave(kernel: Tiled, wave_count: int) -> Iterator[int]:
    for along_m in _divisors(wave_count):
        rows = along_m * kernel.m_per_xdl
        columns = wave_count // along_m * kernel.n_per_xdl
        if kernel.m_per_block % rows == 0 and kernel.n_per_block % columns == 0:
            yield kernel.m_per_block // rows


@rule("instruction")
def gpu_has_instruction(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    dtype, b_dtype = kernel.a_compute_dtype, kernel.b_compute_dtype
    instruction = gpu.instructions.get(dtype)
    if instruction is None and dtype in DATA_TYPES.names:
        way_out = could_be("a_compute_dtype", gpu.instructions)
        yield f"{gpu.name} has no matrix instruction for a_compute_dtype = {dtype}{way_out}"
    elif dtype != b_dtype and not {dtype, b_dtype} <= FP8_TYPES:
        yield (
            f"no matrix instruction mixes a_compute_dtype = {dtype} with b_compute_dtype = "
            f"{b_dtype}{could_be('b_compute_dtype', [dtype])}"
        )
    elif instruction is None:
        return  # nothing is known of a user's own type
    elif kernel.acc_dtype != instruction.sums_in:
        yield (
            f"{dtype} matrix instructions sum in {instruction.sums_in}, not in acc_dtype = "
            f"{kernel.acc_dtype}"
        )
    elif (kernel.m_per_xdl, kernel.n_per_xdl) not in instruction.shapes:
        squares = [f"{m} x {n}" for m, n in instruction.shapes[:2]]
        yield (
            f"{gpu.name} has no {dtype} instruction with m_per_xdl x n_per_xdl = "
            f"{kernel.m_per_xdl} x {kernel.n_per_xdl}{could_be('they', squares)}"
        )


@rule("order")
def orders_are_permutations(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    for operand in kernel.operands_in_lds():
        orders = {"cluster_order": operand.cluster_order, "access_order": operand.access_order}
        for name, order in orders.items():
            if sorted(order) != [0, 1, 2]:
                field = f"{operand.name}_{name}"
                way_out = could_be(field, [(1, 0, 2), (0, 2, 1)])
                yield f"{field} = {order} is not an order of 0, 1, 2{way_out}"
        if operand.vector_dim > 2:
            field = f"{operand.name}_vector_dim"
            yield f"{field} = {operand.vector_dim} names no dimension{could_be(field, (1, 2))}"


@rule("transfer")
def clusters_fit_block(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    """This needs no valid tile, so it is reported beside a broken one."""
    for operand in kernel.operands_in_lds():
        if math.prod(operand.cluster) > kernel.block_size:
            field = f"{operand.name}_cluster"
            yield _why_uneven(field, operand.cluster, operand.tile, kernel.block_size)


@rule("k-pack")
def steps_divide_tile(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    step = kernel.k_of_one_step(gpu)
    if step and kernel.k_per_block % step:
        yield (
            f"k_per_block = {kernel.k_per_block} is not a multiple of {step}, the K that a wave "
            f"takes in one step with ak1 = {kernel.ak1}, bk1 = {kernel.bk1} and m_per_xdl = "
            f"{kernel.m_per_xdl}{could_be('k_per_block', (step, 2 * step))}"
        )


@rule("transfer")
def threads_cover_inputs(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    for operand in kernel.operands_in_lds():
        name = operand.name
        if fault := _why_uneven(
            f"{name}_cluster", operand.cluster, operand.tile, kernel.block_size
        ):
            yield fault
            continue
        part = operand.per_thread
        yield from vector_faults(
            f"{name}_vector",
            operand.vector,
            part[operand.vector_dim],
            operand.dtype,
            kernel.load_widths,
        )
        yield from vector_faults(
            f"{name}_lds_vector", operand.lds_vector, part[2], operand.lds_dtype
        )


@rule("shuffle")
def threads_cover_output(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    rows, columns = shuffle_axes(kernel, gpu)
    for dimension, field, per_wave, per_shuffle, _ in (rows, columns):
        if per_wave % per_shuffle:
            yield (
                f"{field} = {per_shuffle} doesn't divide the {per_wave} instructions per wave "
                f"along {dimension}{could_be(field, _divisors(per_wave))}"
            )
            return
    tile = 1, rows.length, 1, columns.length
    if fault := _why_uneven("c_cluster", kernel.c_cluster, tile, kernel.block_size):
        yield fault
    else:
        part = columns.length // kernel.c_cluster[3]
        yield from vector_faults(kernel.c_vector_name, kernel.c_vector, part, kernel.c_dtype)


@rule("lds")
def tiles_fit_lds(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    needed = lds_bytes(kernel, gpu)
    if needed <= gpu.lds_bytes:
        return
    way_out = "lower k_per_block, or the instructions per shuffle"
    if kernel.lds_buffers() > 1:
        way_out += f", or leave {kernel.pipeline}, which takes two buffers"
    yield (
        f"the tile {kernel.m_per_block} x {kernel.n_per_block} x {kernel.k_per_block} with "
        f"pipeline {kernel.pipeline} takes {needed:,} bytes of LDS, but {gpu.name} has "
        f"{gpu.lds_bytes:,}; {way_out}"
    )


@rule("epilogue")
def epilogue_converts(kernel: Tiled, gpu: Gpu) -> Iterator[str]:
    if (kernel.c_op, kernel.shuffle_dtype, kernel.c_dtype) == ("Bilinear", "f32", "bf16"):
        yield (
            "from shuffle_dtype = f32, CK's Bilinear writes a bf16 as if it were an integer"
            f"{could_be('shuffle_dtype', ['bf16'])}"
        )


TILE_RULES = Rules(
    first=(
        k1_divides_tile,
        waves_share_tile,
        gpu_has_instruction,
        orders_are_permutations,
        clusters_fit_block,
        epilogue_converts,
    ),
    then=(steps_divide_tile, threads_cover_inputs, threads_cover_output, tiles_fit_lds),
)


def _divisors(number: int) -> list[int]:
    return [n for n in range(1, min(number, _LARGEST_SUGGESTION) + 1) if number % n == 0]


def _why_uneven(field: str, cluster: tuple[int, ...], tile: tuple[int, ...], threads: int) -> str:
    """Empty if a cluster of the block's threads covers the tile evenly."""
    if math.prod(cluster) > threads:
        fault = f"takes {math.prod(cluster)} threads, but block_size is {threads}"
    elif any(length % count for length, count in zip(tile, cluster, strict=True)):
        fault = f"doesn't divide the tile {tile} that it copies"
    else:
        return ""
    fitting, spare_threads = [], threads
    for length, wanted in zip(tile, cluster, strict=True):
        count = max((n for n in _divisors(length) if n <= min(wanted, spare_threads)), default=1)
        fitting.append(count)
        spare_threads //= count
    return f"{field} = {cluster} {fault}{could_be(field, [tuple(fitting)])}"


def vector_faults(
    field: str, width: int, elements: int, dtype: str, widths: Sequence[int] = VECTOR_WIDTHS
) -> Iterator[str]:
    widest = _MOST_VECTOR_BYTES / data_type(dtype).bytes
    fitting = [n for n in widths if elements % n == 0 and n <= widest]
    if width not in fitting:
        kind = "a power of two" if widths is VECTOR_WIDTHS else f"a width up to {widths[-1]}"
        yield (
            f"{field} = {width} must be {kind}, within {_MOST_VECTOR_BYTES} bytes, that "
            f"divides the {elements} elements of a thread along that dimension"
            f"{could_be(field, fitting)}"
        )
