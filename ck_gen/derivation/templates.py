"""Choose the family whose template takes what a request has."""

from collections.abc import Iterable

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.request import SHORT_KEYS, Request
from ck_gen.errors import CkGenError, suggest
from ck_gen.families import all_families
from ck_gen.families.shared.abilities import Habits
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.fields import FieldError
from ck_gen.families.shared.tiled import Fields, Tiled


def derivable_families(gpu: Gpu) -> list[type[Tiled]]:
    """The preferred first: that for this GPU, then the newer loop, then the plainer template."""
    families = [family for family in all_families() if issubclass(family, Tiled)]
    return sorted(families, key=lambda f: (f.habits(gpu).precedence, len(f.keyword_names())))


def require_derivable(family: type[Family]) -> type[Tiled]:
    if not issubclass(family, Tiled):
        raise CkGenError(f"the family {family.family} has no tile, so nothing is derived for it")
    return family


def family_for(request: Request, named: type[Tiled] | None, gpu: Gpu) -> type[Tiled]:
    """The named one, unless it lacks a field or can't take a preshuffled B."""
    habits = named.habits(gpu) if named else Habits()
    request = request._replace(preshuffles_b=request.preshuffles_b or habits.preshuffles_b)
    if named and takes(named, request, gpu):
        return named
    alike = [
        family
        for family in derivable_families(gpu)
        if family.habits(gpu).takes_batch == habits.takes_batch
        and (not named or family.op == named.op)
    ]
    if family := next((family for family in alike if takes(family, request, gpu)), None):
        return family
    raise FieldError(_why_none(named or _nearest(alike, request.fields), request))


def takes(family: type[Tiled], request: Request, gpu: Gpu) -> bool:
    return (
        family.habits(gpu).preshuffles_b == request.preshuffles_b
        and not _lacking(family, request.fields)
        and _takes_layout(family, request.fields)
    )


def fields_taken_by(family: type[Tiled], fields: Fields) -> Fields:
    """Without those that it lacks, or for which it has other names, as for a scheduler."""
    known = {name: value for name, value in fields.items() if name in _names(family)}
    return {name: value for name, value in known.items() if _takes_value(family, name, value)}


def _names(family: type[Tiled]) -> set[str]:
    return {*family.keyword_names(), "c_vector"}


def _lacking(family: type[Tiled], fields: Iterable[str]) -> set[str]:
    return set(fields) - _names(family)


def _takes_value(family: type[Tiled], name: str, value: object) -> bool:
    try:
        family.checked({name: value})
    except FieldError:
        return False
    return True


def _takes_layout(family: type[Tiled], fields: Fields) -> bool:
    """This tells a GEMM from a convolution."""
    return "a_layout" not in fields or _takes_value(family, "a_layout", fields["a_layout"])


def _nearest(families: list[type[Tiled]], fields: Fields) -> type[Tiled]:
    return min(families, key=lambda f: (not _takes_layout(f, fields), len(_lacking(f, fields))))


def _why_none(family: type[Tiled], request: Request) -> str:
    if lacking := _lacking(family, request.fields):
        name = min(lacking)
        hint = suggest(family.field_names().get(name, name), [*_names(family), *SHORT_KEYS])
        return f"{family.__name__} has no field '{name}'{hint}"
    family.checked(request.fields)
    return f"{family.family} takes no preshuffled B, and nor does a template like it"
