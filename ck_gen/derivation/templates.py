"""Choose the family whose template takes what a request has."""

from collections.abc import Iterable

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.epilogues import is_stateless
from ck_gen.derivation.request import SHORT_KEYS, Request
from ck_gen.errors import CkGenError, suggest
from ck_gen.families import all_families
from ck_gen.families.shared.abilities import Habits
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.fields import FieldError
from ck_gen.families.shared.tiled import Fields, Tiled
from ck_gen.problems.dtypes import FP8_TYPES
from ck_gen.problems.kinds import kind_of

OPERATION_FIELDS = ("a_op", "b_op", "c_op")


def derivable_families(gpu: Gpu) -> list[type[Tiled]]:
    """The preferred first: WMMA where there is any, then the newer loop, then the plainer one."""
    tiled = [family for family in all_families() if issubclass(family, Tiled)]
    families = [family for family in tiled if family.habits(gpu).is_for_gpu]
    return sorted(families, key=lambda f: (f.habits(gpu).precedence, len(f.keyword_names())))


def require_derivable(family: type[Family]) -> type[Tiled]:
    if not issubclass(family, Tiled):
        raise CkGenError(f"{family.__name__} has no tile, so nothing is derived for it")
    return family


def family_for(request: Request, named: type[Tiled] | None, gpu: Gpu) -> type[Tiled]:
    """The named one, unless its template can't compute what is asked."""
    habits = named.habits(gpu) if named else Habits()
    request = request._replace(preshuffles_b=request.preshuffles_b or bool(habits.preshuffles_b))
    if named and takes(named, request, gpu):
        return named
    alike = [
        family
        for family in derivable_families(gpu)
        if family.habits(gpu).takes_batch == habits.takes_batch
        and _computes(family, named.op if named else request.op)
    ]
    if not alike:
        raise FieldError(f"no family derives a {request.op} for {gpu.name}")
    if family := next((family for family in alike if takes(family, request, gpu)), None):
        return family
    raise FieldError(_why_none(named or _nearest(alike, request.fields), request))


def _computes(family: type[Tiled], op: str) -> bool:
    return family.op == op if op else not kind_of(family.op).shape.needs_op_column


def takes(family: type[Tiled], request: Request, gpu: Gpu) -> bool:
    habits = family.habits(gpu)
    operations = [str(request.fields.get(field, "PassThrough")) for field in OPERATION_FIELDS]
    return (
        habits.preshuffles_b in (None, request.preshuffles_b)
        and (habits.passes_on_operations or all(map(is_stateless, operations)))
        and (habits.writes_fp8 or str(request.fields.get("c_dtype")) not in FP8_TYPES)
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
    lacking = _lacking(family, request.fields)
    of_others = {name for other in all_families() for name in other.keyword_names()}
    if name := min(lacking - of_others, default=None):
        hint = suggest(family.field_names().get(name, name), [*_names(family), *SHORT_KEYS])
        return f"{family.__name__} has no field '{name}'{hint}"
    if not _takes_layout(family, request.fields):
        return f"{family.family} takes no such layout, as it computes a {family.op}"
    family.checked(request.fields)
    if lacking:
        what = min(lacking)
    elif str(request.fields.get("c_dtype")) in FP8_TYPES:
        what = "fp8 output"
    else:
        what = "preshuffled B" if request.preshuffles_b else "such operation"
    return f"{family.family} takes no {what}, and no template like it takes all that is given"
