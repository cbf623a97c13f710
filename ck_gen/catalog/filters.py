"""Conditions such as `dtype=f16,bf16`, `m_per_block>=128` and `name=*_v3_*`."""

import fnmatch
import operator
import re
from collections.abc import Callable, Iterable

from ck_gen.catalog.columns import (
    HEADINGS,
    SUMMARY_FIELDS,
    abbreviated,
    column,
    parameters_by_field,
    positions,
)
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import DATA_TYPES, GEMM_LAYOUTS, brief, problem_layout
from ck_gen.errors import UsageError, suggest
from ck_gen.families import find_family
from ck_gen.model import Operation
from ck_gen.problems.dtypes import dtype_name, with_fp8_kind
from ck_gen.problems.signature_text import parse_signature
from ck_gen.spelling import comma_separated

_CONDITION = re.compile(r"\s*(\w+)\s*(>=|<=|!=|==|=|>|<)\s*(.*?)\s*")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SAME_FLAG = {"true": "1", "false": "0", "1": "true", "0": "false"}
_VALUES_SHOWN = 12
_ABOUT_ENTRY: dict[str, Callable[[Entry], list[str]]] = {
    "id": lambda entry: [entry.id],
    "name": lambda entry: [entry.name],
    "family": lambda entry: [entry.family or ""],
    "operation": lambda entry: [entry.instance.operation.short_name],
    "folder": lambda entry: [origin.folder for origin in entry.origins],
    "file": lambda entry: [origin.location.file for origin in entry.origins],
}


class Condition:
    def __init__(self, text: str, operations: Iterable[Operation], gpu: Gpu) -> None:
        if not (parts := _CONDITION.fullmatch(text)):
            raise UsageError(f"'{text}' is not a condition; write FIELD=VALUE, >=, <=, >, < or !=")
        field, self._relation, self._wanted = parts.groups()
        self._field = {heading: name for name, heading in HEADINGS.items()}.get(field, field)
        known = [*_ABOUT_ENTRY, *SUMMARY_FIELDS, *parameters_by_field()]
        known += [name for operation in operations for name in positions(operation)]
        if self._field not in known:
            raise UsageError(f"unknown field '{field}' in '{text}'{suggest(field, known)}")
        if self._relation in _COMPARISONS and not self._wanted.isdecimal():
            raise UsageError(f"{self._relation} compares numbers, but '{self._wanted}' is none")
        wanted = comma_separated(self._wanted) or [self._wanted]
        self._gpu = gpu
        self._whole_types = [each for each in wanted if field == "dtype" and "+" in each]
        """Such as `f16+Relu`, which are held against an instance's signature."""
        choices = [_normal(field, choice, gpu) for choice in wanted]
        self._pattern = re.compile("|".join(map(fnmatch.translate, choices)), re.IGNORECASE)

    def holds(self, entry: Entry) -> bool:
        texts = self._texts(entry)
        if compare := _COMPARISONS.get(self._relation):
            return any(text.isdecimal() and compare(int(text), int(self._wanted)) for text in texts)
        texts += [_SAME_FLAG[text] for text in texts if text in _SAME_FLAG]
        matches = any(self._pattern.match(text) for text in texts) or self._has_whole_type(entry)
        return not matches if self._relation == "!=" else matches

    def _has_whole_type(self, entry: Entry) -> bool:
        """A type that names no stage or activation of experts includes each."""
        if not (self._whole_types and (own := entry.signature)):
            return False
        wanted = ("+".join([dtype, *own.steps]) for dtype in self._whole_types)
        return own in (parse_signature(own.op, each, own.layout, self._gpu.fp8) for each in wanted)

    def hint(self, entries: Iterable[Entry]) -> str:
        """The end of a message, with the values that these entries have."""
        if self._field == "id":
            return ""
        if self._whole_types:
            present = sorted({e.signature.dtype_on(self._gpu) for e in entries if e.signature})
        else:
            present = sorted({text for entry in entries for text in self._texts(entry)[:1] if text})
        if len(present) > _VALUES_SHOWN:
            present[_VALUES_SHOWN:] = ["..."]
        return f"; {self._field} is {', '.join(present)}" if present else ""

    def _texts(self, entry: Entry) -> list[str]:
        """The field's values, or its one value both in full and as a table shows it."""
        if self._field in _ABOUT_ENTRY:
            return _ABOUT_ENTRY[self._field](entry)
        instance = entry.instance
        texts = [column(instance, self._field), abbreviated(instance, self._field)]
        if self._field == "pipeline":  # a table shows the scheduler in the same column
            texts.append(f"{texts[-1]} {abbreviated(instance, 'scheduler')}")
        return texts


def _normal(field: str, choice: str, gpu: Gpu) -> str:
    """A wanted value in the spelling that `column` uses."""
    if field == "family" and choice and "*" not in choice:
        return find_family(choice).family
    if field in _ABOUT_ENTRY:
        return choice
    return "/".join(short_value(name, gpu) for name in choice.split("/"))


def short_value(name: str, gpu: Gpu) -> str:
    """A value in any spelling as `column` writes it. Plain `f8` means this GPU's."""
    if dtype := dtype_name(name):
        return with_fp8_kind(dtype, gpu.fp8)
    return brief(DATA_TYPES.short(name) or GEMM_LAYOUTS.short(name) or name)


def dtype_and_layout_conditions(dtypes: str | None, layouts: str | None) -> list[str]:
    """The conditions that `--dtype` and `--layout` stand for."""
    conditions = []
    if dtypes:  # one type names that of A and B, whatever C's is
        is_whole = {name: "/" in name or "+" in name for name in comma_separated(dtypes)}
        choices = [name if is_whole[name] else f"{name},{name}/{name}/*" for name in is_whole]
        conditions.append(f"dtype={','.join(choices)}")
    if layouts:  # a convolution's layout may name only its input's
        choices = [f"{name},{name}/*" for name in map(problem_layout, layouts.split(","))]
        conditions.append(f"layout={','.join(choices)}")
    return conditions
