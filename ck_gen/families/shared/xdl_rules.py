"""What CK and the GPU require of an instance, lest it fail to compile or come out empty."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import BYTES
from ck_gen.families import Kernel
from ck_gen.families.shared.geometry import lds_bytes, operands, shuffle_tile, waves
from ck_gen.families.shared.xdl import BatchedGemm, GroupedConvFwd, UniversalGemm

Rule = Callable[[Kernel, Gpu], Iterator[str]]
_VECTOR_WIDTHS = (1, 2, 4, 8, 16, 32, 64)
_MOST_THREADS = 1024


class Violation(NamedTuple):
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.message} [{self.rule}]"


def violations(kernel: Kernel, gpu: Gpu) -> list[Violation]:
    """The broken rules. Those that build on the tile are asked only once the tile is sound."""
    for stage in _STAGES:
        found = [
            Violation(name, text) for name, rule in stage.items() for text in rule(kernel, gpu)
        ]
        if found:
            return found
    return []


def _choices(field: str, values: Iterable[object]) -> str:
    texts = [str(value) for value in values]
    return f"; {field} could be {', '.join(texts[:8])}" if texts else ""


def _divisors(number: int) -> list[int]:
    return [n for n in range(1, min(number, _MOST_THREADS) + 1) if number % n == 0]


def _tile(k: Kernel, gpu: Gpu) -> Iterator[str]:
    for field, k1 in (("ak1", k.ak1), ("bk1", k.bk1)):
        if k.k_per_block % k1:
            fits = _choices(field, (n for n in _VECTOR_WIDTHS if k.k_per_block % n == 0))
            yield f"k_per_block = {k.k_per_block} is no multiple of {field} = {k1}{fits}"
    if k.block_size % gpu.wave_size or k.block_size > _MOST_THREADS:
        yield (
            f"block_size = {k.block_size} must be a multiple of the wave size {gpu.wave_size}, "
            f"up to {_MOST_THREADS}{_choices('block_size', (64, 128, 256))}"
        )
        return
    count = k.block_size // gpu.wave_size
    fits = (
        _choices(
            "m_xdl_per_wave",
            (
                k.m_per_block // (m * k.m_per_xdl)
                for m in _divisors(count)
                if k.m_per_block % (m * k.m_per_xdl)
                == k.n_per_block % (count // m * k.n_per_xdl)
                == 0
            ),
        )
        or f"; this tile can't be shared among {count} waves at all"
    )
    grid = waves(k, gpu)
    if k.m_per_block % (k.m_xdl_per_wave * k.m_per_xdl):
        yield (
            f"m_per_block = {k.m_per_block} is no multiple of m_xdl_per_wave * m_per_xdl = "
            f"{k.m_xdl_per_wave} * {k.m_per_xdl}{fits}"
        )
    elif count % grid.m:
        yield (
            f"m_per_block / (m_xdl_per_wave * m_per_xdl) = {grid.m} waves along M, which doesn't "
            f"divide the {count} waves of block_size = {k.block_size}{fits}"
        )
    elif k.n_per_block % (grid.n * k.n_per_xdl):
        yield (
            f"n_per_block = {k.n_per_block} is no multiple of the waves along N * n_per_xdl = "
            f"{grid.n} * {k.n_per_xdl}{fits}"
        )


def _instruction(k: Kernel, gpu: Gpu) -> Iterator[str]:
    dtype = k.a_compute_dtype
    shapes = [(16, 16)]
    if dtype != "f64" and not gpu.is_rdna:
        shapes += [(32, 32), *((m, 64) for m in (4, 8, 16, 32, 64) if dtype in ("f16", "f32"))]
    if dtype in BYTES and dtype not in gpu.k_per_lane:
        fits = _choices("a_compute_dtype", gpu.k_per_lane)
        yield f"{gpu.name} has no matrix instruction for a_compute_dtype = {dtype}{fits}"
    elif dtype != k.b_compute_dtype and not all("f8" in t for t in (dtype, k.b_compute_dtype)):
        yield (
            f"no matrix instruction mixes a_compute_dtype = {dtype} with b_compute_dtype = "
            f"{k.b_compute_dtype}{_choices('b_compute_dtype', [dtype])}"
        )
    elif dtype in BYTES and k.acc_dtype != (sums := {"i8": "i32", "f64": "f64"}.get(dtype, "f32")):
        yield f"{dtype} matrix instructions sum in {sums}, not in acc_dtype = {k.acc_dtype}"
    elif (k.m_per_xdl, k.n_per_xdl) not in shapes:
        yield (
            f"{gpu.name} has no {dtype} instruction with m_per_xdl x n_per_xdl = {k.m_per_xdl} x "
            f"{k.n_per_xdl}{_choices('they', (f'{m} x {n}' for m, n in shapes[:2]))}"
        )


def _k_pack(k: Kernel, gpu: Gpu) -> Iterator[str]:
    if k.a_compute_dtype not in gpu.k_per_lane or k.m_per_xdl != k.n_per_xdl:
        return
    k1 = math.lcm(k.ak1, k.bk1)
    narrow, wide = gpu.k_per_lane[k.a_compute_dtype]
    if "f8" in k.a_compute_dtype:
        is_narrow = (
            k1 < 32 if isinstance(k, UniversalGemm) else k.k_per_block < 128 and k.m_per_xdl == 16
        )
    else:
        is_narrow = k1 <= narrow
    step = max(k1, narrow if is_narrow else wide) * (gpu.wave_size // k.m_per_xdl)
    if k.k_per_block % step:
        yield (
            f"k_per_block = {k.k_per_block} is no multiple of {step}, the K that a wave takes in "
            f"one step with ak1 = {k.ak1}, bk1 = {k.bk1} and m_per_xdl = {k.m_per_xdl}"
            f"{_choices('k_per_block', (step, 2 * step))}"
        )
    is_packed = (k.ak1 >= 32 and k.a_dtype == "i4") or (k.bk1 >= 32 and k.b_dtype == "i4")
    has_wide_instructions = any(narrow != wide for narrow, wide in gpu.k_per_lane.values())
    if (
        isinstance(k, UniversalGemm)
        and max(k.ak1, k.bk1) >= 32
        and not (is_packed or has_wide_instructions)
    ):
        yield (
            f"on {gpu.name}, CK leaves the kernel empty unless ak1 = {k.ak1} and bk1 = {k.bk1} are "
            f"below 32{_choices('they', (8, 16))}"
        )


def _cluster(
    field: str, cluster: tuple[int, ...], tile: tuple[int, ...], threads: int
) -> Iterator[str]:
    """A block's threads must cover a tile evenly."""
    if any(n % c for n, c in zip(tile, cluster, strict=True)):
        problem = f"doesn't divide the tile {tile} that it copies"
    elif math.prod(cluster) > threads:
        problem = f"takes {math.prod(cluster)} threads, but block_size is {threads}"
    else:
        return
    fitting, left = [], threads
    for length, wanted in zip(tile, cluster, strict=True):
        fitting.append(max(n for n in _divisors(length) if n <= min(wanted, left)))
        left //= fitting[-1]
    yield f"{field} = {cluster} {problem}{_choices(field, [tuple(fitting)])}"


def _vector(field: str, width: int, elements: int, dtype: str) -> Iterator[str]:
    fits = [n for n in _VECTOR_WIDTHS if elements % n == 0 and n * BYTES.get(dtype, 1) <= 64]
    if width not in fits:
        yield (
            f"{field} = {width} must be a power of two, within 64 bytes, that divides the "
            f"{elements} elements of a thread along that dimension{_choices(field, fits)}"
        )


def _orders(k: Kernel, gpu: Gpu) -> Iterator[str]:
    for operand in operands(k):
        for field in ("cluster_order", "access_order"):
            if sorted(order := getattr(operand, field)) != [0, 1, 2]:
                name = f"{operand.name}_{field}"
                fits = _choices(name, [(1, 0, 2), (0, 2, 1)])
                yield f"{name} = {order} is no order of 0, 1, 2{fits}"
        if operand.vector_dim > 2:
            name = f"{operand.name}_vector_dim"
            yield f"{name} = {operand.vector_dim} names no dimension{_choices(name, (1, 2))}"


def _transfers(k: Kernel, gpu: Gpu) -> Iterator[str]:
    if isinstance(k, GroupedConvFwd) and k.direct_load:
        return  # these bypass the registers, and take their clusters differently
    for operand in operands(k):
        x = operand.name
        if broken := list(_cluster(f"{x}_cluster", operand.cluster, operand.tile, k.block_size)):
            yield from broken
            continue
        elements = operand.per_thread
        yield from _vector(
            f"{x}_vector", operand.vector, elements[operand.vector_dim], operand.dtype
        )
        yield from _vector(f"{x}_lds_vector", operand.lds_vector, elements[2], operand.lds_dtype)


def _shuffle(k: Kernel, gpu: Gpu) -> Iterator[str]:
    per_wave = {
        "m": (k.m_xdl_per_wave, k.m_xdl_per_shuffle),
        "n": (waves(k, gpu).n_xdl, k.n_xdl_per_shuffle),
    }
    for d, (whole, step) in per_wave.items():
        if whole % step:
            field = f"{d}_xdl_per_shuffle"
            yield (
                f"{field} = {step} doesn't divide the {whole} instructions per wave along "
                f"{d.upper()}{_choices(field, _divisors(whole))}"
            )
            return
    tile = shuffle_tile(k, gpu)
    if broken := list(_cluster("c_cluster", k.c_cluster, tile, k.block_size)):
        yield from broken
    else:
        field = "c_vectors[0]" if isinstance(k, BatchedGemm) else "c_vector"
        yield from _vector(field, k.c_vector, tile[3] // k.c_cluster[3], k.c_dtype)


def _lds(k: Kernel, gpu: Gpu) -> Iterator[str]:
    if (needed := lds_bytes(k, gpu)) > gpu.lds_bytes:
        yield (
            f"the tile {k.m_per_block} x {k.n_per_block} x {k.k_per_block} with pipeline "
            f"{k.pipeline} takes {needed:,} bytes of LDS, but {gpu.name} has {gpu.lds_bytes:,}; "
            "lower k_per_block, or the instructions per shuffle"
            + (", or leave v4, which takes two buffers" if k.pipeline == "v4" else "")
        )


def _pipeline(k: Kernel, gpu: Gpu) -> Iterator[str]:
    is_direct = isinstance(k, GroupedConvFwd) and k.direct_load
    if k.scheduler == "Interwave" and (is_direct or k.pipeline in ("v3", "v4", "v5")):
        culprit = "direct_load" if is_direct else f"pipeline = {k.pipeline}"
        yield f"{culprit} has no scheduler = Interwave; scheduler could be Intrawave"
    if k.pipeline in ("v3", "v4", "v5") and k.n_per_xdl not in (16, 32):
        yield f"pipeline = {k.pipeline} has no n_per_xdl = {k.n_per_xdl}; it could be 16, 32"
    if is_direct and k.pipeline in ("v2", "v3", "v5"):
        yield f"pipeline = {k.pipeline} has no direct_load; pipeline could be v1, v4"


def _schedule(k: Kernel, gpu: Gpu) -> Iterator[str]:
    """Pipelines v3 and v4 spread their work over each thread's loads, so there must be one."""
    if k.pipeline not in ("v3", "v4") or (isinstance(k, GroupedConvFwd) and k.direct_load):
        return
    for operand in operands(k):
        if (elements := math.prod(operand.tile)) < k.block_size * operand.vector:
            field = f"{operand.name}_vector"
            fits = _choices(field, (n for n in _VECTOR_WIDTHS if k.block_size * n <= elements))
            yield (
                f"pipeline = {k.pipeline} needs a load for each thread, but {operand.rows_field} * "
                f"k_per_block = {elements} is less than block_size * {field} = {k.block_size} * "
                f"{operand.vector}{fits}"
            )


def _layouts(k: Kernel, gpu: Gpu) -> Iterator[str]:
    if isinstance(k, GroupedConvFwd) and k.a_layout.startswith("NGC") != k.b_layout.startswith(
        "GKC"
    ):
        filters = {1: "X", 2: "YX", 3: "ZYX"}.get(k.spatial_dims, "")
        fitting = f"GKC{filters}" if k.a_layout.startswith("NGC") else f"GK{filters}C"
        yield (
            f"a_layout = {k.a_layout} and b_layout = {k.b_layout} disagree on whether channels "
            f"come first{_choices('b_layout', [fitting])}"
        )


_STAGES: tuple[dict[str, Rule], ...] = (
    {
        "tile": _tile,
        "instruction": _instruction,
        "order": _orders,
        "pipeline": _pipeline,
        "layout": _layouts,
    },
    {
        "k-pack": _k_pack,
        "transfer": _transfers,
        "shuffle": _shuffle,
        "lds": _lds,
        "schedule": _schedule,
    },
)
