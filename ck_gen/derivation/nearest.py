"""Say why a request has no instance, and which tiles near it have one."""

import itertools
import math

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.request import TILE_FIELDS, NoInstanceError, Request
from ck_gen.derivation.search import search, usual_k
from ck_gen.derivation.setting import USUAL_SIDES
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.requirements import Violation

_RULES_ON_THE_TILE = (
    "tile",
    "k-pack",
    "transfer",
    "schedule",
    "shuffle",
    "lds",
    "scale",
    "swizzle",
)
_SHOWN = 3


def explained(fault: Violation, family: type[Tiled], request: Request, gpu: Gpu) -> NoInstanceError:
    # The search has tried the other values of a derived field, so only a given one keeps its hint.
    shown = fault.without_hint(request.fields.keys() - set(TILE_FIELDS))
    has_hint = shown != fault.without_hint()
    is_about_tile = fault.rule in _RULES_ON_THE_TILE and not has_hint
    tiles = nearest_tiles(family, request, gpu) if is_about_tile else []
    way_out = f"; the nearest tiles that work are {', '.join(tiles)}" if tiles else ""
    return NoInstanceError(shown, way_out)


def _sizes_near(size: int) -> list[int]:
    rounded = {step * whole(size / step) for step in (16, 32) for whole in (math.floor, math.ceil)}
    return sorted({size, *rounded, *USUAL_SIDES} - {0})


def nearest_tiles(family: type[Tiled], request: Request, gpu: Gpu) -> list[str]:
    fields = {"k_per_block": usual_k(family, family.checked(request.fields))} | request.fields
    asked = [fields[field] for field in TILE_FIELDS]

    def distance(tile: tuple[int, ...]) -> float:
        return sum(math.log(size / wanted) ** 2 for size, wanted in zip(tile, asked, strict=True))

    def works(tile: tuple[int, ...]) -> bool:
        other = request._replace(fields=fields | dict(zip(TILE_FIELDS, tile, strict=True)))
        try:
            search(family, other, gpu)
        except NoInstanceError:
            return False
        return True

    near = sorted(itertools.product(*map(_sizes_near, asked)), key=distance)
    return ["x".join(map(str, tile)) for tile in itertools.islice(filter(works, near), _SHOWN)]
