"""The problems that each instance is asked to compute."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.emit.driver import callable_kernel
from ck_gen.emit.launcher_table import served_by
from ck_gen.emit.sizes import driver_argument, shape_for
from ck_gen.errors import CkGenError, UsageError
from ck_gen.problems.shape import Shape
from ck_gen.run.programs import Program
from ck_gen.tuning.parts import Parts
from ck_gen.tuning.shortlist import Use
from ck_gen.tuning.table import TunedTable

Size = str | Shape


class _Limit(NamedTuple):
    multiplications: int
    elements: int
    """In one tensor."""

    def is_exceeded_by(self, shape: Shape) -> bool:
        return shape.multiplications > self.multiplications or shape.largest_tensor > self.elements


# Beyond these, only a sample is judged. The reference takes a nanosecond for each multiplication,
# and holds each element as a double. A table has many rows, and each may take only seconds.
_WHOLE_SIZE = _Limit(1 << 38, 1 << 27)
_WHOLE_ROW = _Limit(1 << 27, 1 << 20)
_MOST_ELEMENTS = 1 << 36


def choose_problems(
    catalog: Catalog,
    sizes: Sequence[Size] = (),
    uses: Iterable[Use] = (),
    epilogue_state: Sequence[float] = (),
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """By id: the driver's arguments for the instances that can be run, and why not for the others.

    A size goes to the instances of its kind. One that suits none of them is an error. Without
    sizes, each instance gets its trials, and the K and the split of each shape that it is used for.
    """
    problems, causes = {}, {}
    used_for = defaultdict(list)
    for use in uses:
        used_for[use.id].append(use)

    for entry in catalog:
        try:
            shapes = _given(entry, sizes) if sizes else _trials(entry, catalog.gpu)
            texts = [
                driver_argument(
                    shape, None, epilogue_state, sample=_WHOLE_SIZE.is_exceeded_by(shape)
                )
                for shape in shapes
            ]
            for shape, split_k in (
                () if sizes else _like_uses(entry, used_for[entry.id], catalog.gpu)
            ):
                texts.append(driver_argument(shape, split_k, epilogue_state))
        except UsageError:
            raise
        except CkGenError as error:
            causes[entry.id] = error.message
        else:
            problems[entry.id] = list(dict.fromkeys(texts))

    for size in sizes:
        _require_use(catalog, size)
    return problems, causes


def problems_of_rows(
    table: TunedTable, epilogue_state: Sequence[float]
) -> dict[Program, list[str]]:
    """Each row at its true size, with a bias and scales as vectors, in each way that it is run."""
    problems = defaultdict(list)
    served = served_by(table.catalog, table.gpu, table)
    models = {each.model.signature: each.model for each in served}
    for row in table.rows:
        if not (shape := row.shape) or row.refusal_in_pieces:
            continue
        is_vector = {"bias", "b_scales"}.intersection(row.signature.d_roles)
        settings = {"vectors": bool(is_vector), "sample": _WHOLE_ROW.is_exceeded_by(shape)}
        if not row.needs_parts:
            text = driver_argument(shape, row.split_k, epilogue_state, **settings)
            problems[Program(row.entry)].append(text)
        if row.parts:
            problems[Program(row.parts.entry, models[row.signature])] += [
                small_problem_in(row.parts, shape, table.gpu, epilogue_state),
                driver_argument(shape, 1, epilogue_state, parts=row.parts.number, **settings),
            ]
    return {program: list(dict.fromkeys(texts)) for program, texts in problems.items()}


def small_problem_in(
    parts: Parts, shape: Shape, gpu: Gpu, epilogue_state: Sequence[float] = ()
) -> str:
    """A few tiles of a problem in parts. Unlike a sample, it is judged whole."""
    small = callable_kernel(parts.entry).requirements(gpu).shrunk(shape, 1) or shape
    sample = _WHOLE_SIZE.is_exceeded_by(small)
    return driver_argument(small, 1, epilogue_state, parts=parts.number, sample=sample)


def _trials(entry: Entry, gpu: Gpu) -> list[Shape]:
    kernel = callable_kernel(entry)
    kernel.call()  # it says if no inputs can be made
    return list(kernel.trials(gpu)) or [shape_for(kernel, "")]


def _like_uses(entry: Entry, uses: Sequence[Use], gpu: Gpu) -> list[tuple[Shape, int]]:
    """One problem of a few tiles for each K and split, which ends as the real one does."""
    needs = callable_kernel(entry).requirements(gpu)
    real = [(use.shape, use.split_k) for use in uses if use.shape]
    shapes: dict[tuple[int, ...], tuple[Shape, int]] = {}
    for shape, split_k in sorted(real, key=lambda pair: pair[0].gemms):
        small = needs.shrunk(shape, split_k)
        if small and not _WHOLE_SIZE.is_exceeded_by(small):
            shapes.setdefault((*(gemm.k for gemm in small.gemms), split_k), (small, split_k))
    return [shapes[key] for key in sorted(shapes)]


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
        if size.op != kernel.op:
            raise UsageError(f"it is a {size.op}, and the instance a {kernel.op}")
        # A GEMM that is not batched takes a batch of one too.
        columns = size.named_sizes().items()
        known = kernel.call().sizes
        size = ",".join(f"{name}={n}" for name, n in columns if name in known or n != 1)
    shape = shape_for(kernel, size)
    if shape.largest_tensor > _MOST_ELEMENTS:
        raise UsageError(f"a tensor would have more than {_MOST_ELEMENTS:,} elements")
    return shape
