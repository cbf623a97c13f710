"""The problems that each instance is asked to compute."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.emit.driver import callable_kernel
from ck_gen.emit.sizes import driver_argument, shape_for
from ck_gen.errors import CkGenError, UsageError
from ck_gen.families.shared.shapes import GemmShape, Shape

# The reference takes about a nanosecond for each product, and holds each element as a double.
MOST_PRODUCTS = 1 << 38
MOST_ELEMENTS = 1 << 27

Size = str | Shape


def choose_problems(
    catalog: Catalog,
    sizes: Sequence[Size] = (),
    uses: Iterable[tuple[str, Shape | None]] = (),
    epilogue_state: Sequence[float] = (),
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """By id: the driver's arguments for the instances that can be run, and why not for the others.

    A size goes to the instances of its kind. One that suits none of them is an error. Without
    sizes, each instance gets its trials, and the K and the split of each GEMM that it is used for.
    """
    problems, causes = {}, {}
    used_for = defaultdict(list)
    for id_, shape in uses:
        if isinstance(shape, GemmShape):
            used_for[id_].append(shape)
    for entry in catalog:
        try:
            if sizes:
                shapes = _given(entry, sizes)
            else:
                shapes = _trials(entry, catalog.gpu)
                shapes += _like_uses(entry, used_for[entry.id])
        except CkGenError as error:
            causes[entry.id] = error.message
        else:
            texts = (driver_argument(shape, epilogue_state) for shape in shapes)
            problems[entry.id] = list(dict.fromkeys(texts))
    for size in sizes:
        _require_use(catalog, size)
    return problems, causes


def _trials(entry: Entry, gpu: Gpu) -> list[Shape]:
    kernel = callable_kernel(entry)
    kernel.call()  # it says if no inputs can be made
    return list(kernel.trials(gpu)) or [shape_for(kernel, "")]


def _like_uses(entry: Entry, uses: Sequence[GemmShape]) -> list[Shape]:
    """One problem of at most four tiles for each K and split, which ends as the real one does."""
    tile = callable_kernel(entry).tuning().tile
    shapes: dict[tuple[int, int], Shape] = {}
    for use in sorted(uses, key=lambda shape: (shape.k, shape.split_k, shape.m, shape.n)):
        m, n = min(use.m, tile.m + use.m % tile.m), min(use.n, tile.n + use.n % tile.n)
        small = GemmShape(m, n, use.k, min(use.batch, 2), use.split_k)
        if small.largest_tensor <= MOST_ELEMENTS:
            shapes.setdefault((use.k, use.split_k), small)
    return list(shapes.values())


def _given(entry: Entry, sizes: Sequence[Size]) -> list[Shape]:
    shapes, mismatches = [], []
    for size in sizes:
        try:
            shapes.append(_shape(entry, size))
        except UsageError as mismatch:
            mismatches.append(mismatch)
    if not shapes:
        raise CkGenError(f"no size that was given suits it: {mismatches[0]}")
    return shapes


def _require_use(catalog: Catalog, size: Size) -> None:
    mismatches = []
    for entry in catalog:
        try:
            _shape(entry, size)
            return
        except UsageError as mismatch:
            mismatches.append(mismatch)
        except CkGenError:
            pass  # this instance can't be run at any size
    if mismatches:
        raise UsageError(f"--size {size}: {mismatches[0]}")


def _shape(entry: Entry, size: Size) -> Shape:
    kernel = callable_kernel(entry)
    if not isinstance(size, str):
        # A batch of one is no batch, so a plain GEMM takes it too.
        columns = size.columns().items()
        known = kernel.call().sizes
        size = ",".join(f"{name}={n}" for name, n in columns if name in known or n != 1)
    shape = shape_for(kernel, size)
    gemm = shape.gemm
    if gemm.batch * gemm.m * gemm.n * gemm.k > MOST_PRODUCTS:
        raise UsageError(f"the reference would need more than {MOST_PRODUCTS:,} products")
    if shape.largest_tensor > MOST_ELEMENTS:
        raise UsageError(f"a tensor would have more than {MOST_ELEMENTS:,} elements")
    return shape
