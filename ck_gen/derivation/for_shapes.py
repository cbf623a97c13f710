"""The instances that are derived for a shape: many tiles, with the vectors that its sizes allow."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.alignment import limits_for, vector_multiples
from ck_gen.derivation.epilogues import STEPS, is_known
from ck_gen.derivation.registers import may_spill
from ck_gen.derivation.request import (
    TILE_FIELDS,
    NoInstanceError,
    Request,
    layout_fields,
    signature_fields,
)
from ck_gen.derivation.search import search, usual_k
from ck_gen.derivation.setting import elements_in_a_load
from ck_gen.derivation.templates import derivable_families, fields_taken_by, takes
from ck_gen.errors import CkGenError
from ck_gen.families.shared.tiled import Fields, Tiled
from ck_gen.problems.requirements import Requirements
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Preshuffled, Signature

MORE_SIDES = (16, 32, 48, 64, 96, 128, 160, 192, 224, 256)
_SAMPLE_TILE = {"m_per_block": 64, "n_per_block": 64}
_LEAST_SIDE_FOR_V3 = 64


class Derived(NamedTuple):
    kernel: Tiled
    requirements: Requirements[Any]


class TileSource:
    """Derives the instances of one family that compute one signature."""

    def __init__(self, family: type[Tiled], request: Request, gpu: Gpu) -> None:
        """Raises `NoInstanceError` if the family has none."""
        self.family, self._request, self._gpu = family, request, gpu
        self.sample = self._derive(_SAMPLE_TILE, {})
        self._multiples = [
            *vector_multiples(self.sample.kernel, gpu),
            *self.sample.requirements.of_strides,
        ]
        self._known: dict[object, list[Derived]] = {}

    def instances_for(self, shape: Shape, sides: tuple[int, ...]) -> list[Derived]:
        """The same list for all shapes that allow the same vectors."""
        extents = {name.upper(): size for name, size in shape.extents.items()}
        widest = {
            field: min(width, elements_in_a_load(getattr(self.sample.kernel, f"{field[0]}_dtype")))
            for field, width in limits_for(extents, self._multiples).items()
        }
        variants = self.family.variants_for(shape)
        key = sides, *widest.items(), repr(variants)
        if key not in self._known:
            self._known[key] = list(self._each(sides, variants, widest))
        return self._known[key]

    def _each(
        self, sides: tuple[int, ...], variants: list[Fields], widest: dict[str, int]
    ) -> Iterator[Derived]:
        for tile, variant in itertools.product(self._tiles(sides), variants):
            with contextlib.suppress(NoInstanceError):
                derived = self._derive(tile | variant, widest)
                if not may_spill(derived.kernel, self._gpu):
                    yield derived

    def _tiles(self, sides: tuple[int, ...]) -> Iterator[Fields]:
        """A small tile also goes deeper, and a large one shallower. Only v1 runs every K."""
        k = usual_k(self.family, self._request.fields)
        depths = self.family.habits(self._gpu).depths
        v3 = fields_taken_by(self.family, {"pipeline": "v3"})
        for m, n in itertools.product(sides, sides):
            is_small = min(m, n) < _LEAST_SIDE_FOR_V3
            for depth in depths or (1, 2 if is_small or m == n == _LEAST_SIDE_FOR_V3 else 0.5):
                tile = dict(zip(TILE_FIELDS, (m, n, int(depth * k)), strict=True))
                yield tile
                if v3 and not is_small:
                    yield tile | v3

    def _derive(self, fields: Fields, widest: dict[str, int]) -> Derived:
        request = self._request._replace(fields=fields | self._request.fields, widest=widest)
        kernel = search(self.family, request, self._gpu)
        return Derived(kernel, kernel.requirements(self._gpu))


class Sourced(NamedTuple):
    sources: list[TileSource]
    """The preferred first."""
    why_none: str


@functools.lru_cache(maxsize=256)
def tile_sources(signature: Signature, gpu: Gpu, model: Tiled | None = None) -> Sourced:
    """`model` is an instance of CK's with this signature. It shows how to use its epilogue."""
    try:
        request = _request_for(signature, model)
    except CkGenError as error:
        return Sourced([], _cause(error))
    sources, causes = [], []
    for family in derivable_families(gpu):
        if family.op != signature.op or not takes(family, request, gpu):
            continue
        try:
            source = TileSource(family, request, gpu)
        except CkGenError as error:
            causes.append(_cause(error))
            continue
        if source.sample.kernel.signature() == signature:
            sources.append(source)
    causes.append(f"no template of CK computes it on {gpu.name}")
    return Sourced(sources, "" if sources else causes[0])


def _request_for(signature: Signature, model: Tiled | None) -> Request:
    fields = layout_fields(signature.layout, signature.op) | signature_fields(signature)
    name = signature.epilogue.name
    if name != "PassThrough" and not is_known(name):
        if model is None:
            raise CkGenError(f"an epilogue is {STEPS}")
        fields |= {field: getattr(model, field) for field in ("c_op", "shuffle_dtype", "includes")}
    return Request(fields, preshuffles_b=isinstance(signature.b.blocks, Preshuffled))


def _cause(error: CkGenError) -> str:
    return (
        error.violation.without_hint().message
        if isinstance(error, NoInstanceError)
        else error.message
    )
