"""How two instances differ. Their templates may differ too, and so may their parameters' names."""

from typing import NamedTuple

from ck_gen.catalog.columns import column, field_of
from ck_gen.catalog.entry import Entry


class FieldDifference(NamedTuple):
    field: str
    old: str
    new: str
    parameter: str = ""
    """CK's name for it, or both names if the templates disagree."""


class _Field(NamedTuple):
    value: str
    parameter: str = ""


_ABSENT = _Field("absent")


def diff_instances(old: Entry, new: Entry) -> list[FieldDifference]:
    """First the template, the signature and the tile, and then each parameter in CK's order."""
    of_old, of_new = _fields(old), _fields(new)
    differences = []
    for name in of_old | of_new:
        before, after = of_old.get(name, _ABSENT), of_new.get(name, _ABSENT)
        if before.value != after.value:
            parameters = dict.fromkeys(filter(None, (before.parameter, after.parameter)))
            differences.append(
                FieldDifference(name, before.value, after.value, ", ".join(parameters))
            )
    return differences


def _fields(entry: Entry) -> dict[str, _Field]:
    instance = entry.instance
    summary = {
        "template": instance.operation.short_name,
        "signature": str(entry.signature or ""),
        "tile": column(instance, "tile"),
    }
    fields = {name: _Field(text) for name, text in summary.items() if text}
    for parameter in entry.values:
        name = field_of(parameter, instance.operation)
        if name in fields:  # two parameters of a template without a family may share a field
            name = parameter
        fields[name] = _Field(column(instance, parameter) or "none", parameter)
    return fields
