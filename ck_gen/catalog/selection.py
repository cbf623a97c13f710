"""Conditions such as `dtype=f16,bf16`, `m_per_block>=128` and `name=*_v3_*`."""

import fnmatch
import operator
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ck_gen.catalog.columns import SUMMARY_FIELDS, column, parameters_by_field, positions
from ck_gen.errors import UsageError, suggest
from ck_gen.families import find_family
from ck_gen.families.vocabulary import DATA_TYPES, GEMM_LAYOUTS, brief
from ck_gen.gpus import Gpu
from ck_gen.model import Operation

if TYPE_CHECKING:
    from ck_gen.catalog.catalog import Entry

_CONDITION = re.compile(r"\s*(\w+)\s*(>=|<=|!=|==|=|>|<)\s*(.*?)\s*")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_ABOUT_ENTRY: dict[str, Callable[["Entry"], list[str]]] = {
    "id": lambda entry: [entry.id],
    "name": lambda entry: [entry.name],
    "family": lambda entry: [entry.family or ""],
    "operation": lambda entry: [entry.instance.operation.short_name],
    "folder": lambda entry: [origin.folder for origin in entry.origins],
    "file": lambda entry: [origin.location.file for origin in entry.origins],
}


def texts(entry: "Entry", field: str) -> list[str]:
    """A field of an entry. Only those about its origins can have more than one value."""
    return _ABOUT_ENTRY[field](entry) if field in _ABOUT_ENTRY else [column(entry.instance, field)]


def matcher(condition: str, operations: Iterable[Operation], gpu: Gpu) -> Callable[["Entry"], bool]:
    if not (parts := _CONDITION.fullmatch(condition)):
        raise UsageError(f"'{condition}' is no condition; write FIELD=VALUE, >=, <=, >, < or !=")
    field, relation, wanted = parts.groups()
    known = [*_ABOUT_ENTRY, *SUMMARY_FIELDS, *parameters_by_field()]
    known += [name for operation in operations for name in positions(operation)]
    if field not in known:
        raise UsageError(f"unknown field '{field}' in '{condition}'{suggest(field, known)}")

    if compare := _COMPARISONS.get(relation):
        if not wanted.isdecimal():
            raise UsageError(f"{relation} compares numbers, but '{wanted}' is none")
        return lambda entry: any(
            text.isdecimal() and compare(int(text), int(wanted)) for text in texts(entry, field)
        )
    choices = [_normal(field, choice.strip(), gpu) for choice in wanted.split(",")]
    pattern = re.compile("|".join(map(fnmatch.translate, choices)), re.IGNORECASE)
    as_number = {"true": "1", "false": "0", "1": "true", "0": "false"}

    def equals(text: str) -> bool:
        return bool(pattern.match(text) or pattern.match(as_number.get(text, text)))

    return lambda entry: any(map(equals, texts(entry, field))) != (relation == "!=")


def _normal(field: str, choice: str, gpu: Gpu) -> str:
    """A wanted value in the spelling that `column` uses."""
    if field == "family" and choice and "*" not in choice:
        return find_family(choice).family
    if field.lower().endswith(("type", "typea", "typeb")):
        return "/".join(data_type(name, gpu) for name in choice.split("/"))
    return choice if field in _ABOUT_ENTRY else brief(GEMM_LAYOUTS.short(choice) or choice)


def data_type(name: str, gpu: Gpu) -> str:
    """The short name of a data type, where plain `f8` means this GPU's."""
    own = {"f8": f"f8_{gpu.fp8}", "fp8": f"f8_{gpu.fp8}", "bf8": f"bf8_{gpu.fp8}"}
    return own.get(name.lower()) or brief(DATA_TYPES.short(name) or name)
