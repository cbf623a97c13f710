"""The ways in which a block's waves can share its tile, the usual one first."""

from collections.abc import Iterator

from ck_gen.derivation.request import NoInstanceError
from ck_gen.derivation.setting import WIDEST_LOAD_BYTES, Setting
from ck_gen.families.shared.tiled import Fields
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.requirements import Violation

GRID_FIELDS = ("m_per_xdl", "n_per_xdl", "m_xdl_per_wave", "n_xdl_per_wave")
FIELDS = ("block_size", *GRID_FIELDS)
_USUAL_BLOCK_SIZES = (256, 128, 64, 32)
_SUMS_WORTH_A_THREAD = 16


def wave_options(fields: Fields, setting: Setting) -> list[Fields]:
    every = [
        {"block_size": threads, **grid}
        for threads in _block_sizes(fields, setting)
        for size in _instruction_sizes(fields, setting)
        for grid in _grids(fields, setting, threads // setting.gpu.wave_size, size)
    ]
    if not every:
        raise NoInstanceError(Violation("tile", _why_none(fields, setting)))
    # If none has the given values, the rules will say what is wrong with those.
    fitting = [each for each in every if all(fields.get(f, each[f]) == each[f] for f in FIELDS)]
    return fitting or every[:1]


def _block_sizes(fields: Fields, setting: Setting) -> list[int]:
    """First comes the largest in which each thread has a whole load, or enough sums."""
    if "block_size" in fields:
        return [fields["block_size"]]
    m, n, k, gpu = fields["m_per_block"], fields["n_per_block"], fields["k_per_block"], setting.gpu
    loads = min(m, n) * k * data_type(fields["a_dtype"]).bytes / WIDEST_LOAD_BYTES
    busy = max(loads, m * n / _SUMS_WORTH_A_THREAD)
    possible = [
        threads
        for threads in _USUAL_BLOCK_SIZES
        if threads >= gpu.wave_size and m * n / threads < gpu.registers_of_a_thread
    ]
    return sorted(possible, key=lambda threads: threads if threads > busy else -threads)


def _instruction_sizes(fields: Fields, setting: Setting) -> list[int]:
    if given := fields.get("m_per_xdl") or fields.get("n_per_xdl"):
        return [given]
    instruction = setting.gpu.instructions.get(fields["a_compute_dtype"])
    usual = setting.habits.instruction_sizes
    return [size for size in usual if not instruction or (size, size) in instruction.shapes]


def _grids(fields: Fields, setting: Setting, waves: int, size: int) -> Iterator[Fields]:
    """A square part for each wave reads the least from LDS."""
    m, n = fields["m_per_block"], fields["n_per_block"]
    grids = [
        (along_m, waves // along_m)
        for along_m in range(1, min(waves, setting.gpu.most_threads) + 1)
        if not (waves % along_m or m % (along_m * size) or n % (waves // along_m * size))
    ]
    if not fields.get("preshuffle_b", setting.habits.preshuffles_b):
        grids.sort(key=lambda grid: (m // grid[0] + n // grid[1], max(grid), -grid[0]))
    for along_m, along_n in grids:
        yield {
            "m_per_xdl": size,
            "n_per_xdl": size,
            "m_xdl_per_wave": m // (along_m * size),
            "n_xdl_per_wave": n // (along_n * size),
        }


def _why_none(fields: Fields, setting: Setting) -> str:
    size, gpu = min(_instruction_sizes(fields, setting)), setting.gpu
    for field in ("m_per_block", "n_per_block"):
        if fields[field] % size:
            return (
                f"{field} = {fields[field]} is not a multiple of {size}, the side of a matrix "
                "instruction"
            )
    tile = f"{fields['m_per_block']} x {fields['n_per_block']}"
    if "block_size" in fields:
        return (
            f"block_size = {fields['block_size']} makes no grid of waves of {gpu.wave_size} "
            f"threads that divides {tile} into instructions of {size} x {size}"
        )
    return (
        f"however waves share {tile}, each thread's sums alone would fill its "
        f"{gpu.registers_of_a_thread} registers"
    )
