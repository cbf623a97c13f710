"""Find the instances that a kernel's name fits.

The name holds the arguments of one of CK's `Gridwise` templates, not those of the instance. They
are bound to that template's parameters by name, as the CK tree declares them.
"""

import functools
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import column, parameters_by_field
from ck_gen.catalog.entry import Entry
from ck_gen.ck.names import brief
from ck_gen.families import all_families
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.family import MissingAbilityError
from ck_gen.model import Value
from ck_gen.spelling import printed_arguments
from ck_gen.trace.demangle import demangled

_FUNCTION = re.compile(r"\b(kernel_\w+?)(?:_2lds)?(?=<ck::Gridwise)")
_INTEGER = re.compile(r"(?:\([\w: ]+\))?(-?\d+)[ul]*")
_TILE = ("m_per_block", "n_per_block", "k_per_block")

log = logging.getLogger(__name__)


class Identity(NamedTuple):
    """What a kernel is. An instance has a kernel for each case of K, and they share this."""

    name: str
    """The demangled name; empty if there are instances."""
    instances: tuple[Entry, ...] = ()
    description: str = ""
    """What was added to the instance; or, if none fits, what kind of one it is."""


class _Match(NamedTuple):
    entry: Entry
    differing: dict[str, str]
    """The kernel's values that are not the instance's."""


class KernelIdentifier:
    def __init__(self, catalog: Catalog, grids: Callable[[str], Any]) -> None:
        """`grids` gives the `Gridwise` templates that one of CK's headers brings in."""
        self._grids = functools.cache(grids)
        self._by_tile: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
        for entry in catalog:
            tile = (column(entry.instance, field) for field in _TILE)
            self._by_tile[(entry.family, *tile)].append(entry)

        self._by_function: dict[str, list[tuple[str, KernelName]]] = defaultdict(list)
        present = {entry.family for entry in catalog}
        for family in all_families():
            try:
                for kernel_name in family.kernel_names():
                    self._by_function[kernel_name.function].append((family.family, kernel_name))
            except MissingAbilityError as error:
                if family.family in present:
                    log.warning("%s; its kernels stay unnamed", error.message)

    def identify(self, mangled_name: str) -> Identity:
        name = demangled(mangled_name)
        function = _FUNCTION.search(name)
        if not function:
            return Identity(name)
        matches: list[_Match] = []
        description = ""
        # Several families may run on one kernel function.
        for family, kernel_name in self._by_function.get(function[1], ()):
            if fields := self._read_fields(name[function.end() :], kernel_name):
                matches += self._matches(family, fields, kernel_name.may_differ(fields))
                description = description or _describe(family, fields)
        if not matches:
            return Identity(name, (), description)
        fewest = min(len(match.differing) for match in matches)
        best = [match for match in matches if len(match.differing) == fewest]
        epilogue = best[0].differing.get("c_op")
        instances = tuple(match.entry for match in best)
        return Identity("", instances, f"with {epilogue}" if epilogue else "")

    def _matches(
        self, family: str, fields: dict[str, str], may_differ: set[str]
    ) -> Iterator[_Match]:
        for entry in self._by_tile.get((family, *(fields[size] for size in _TILE)), ()):
            assert entry.typed is not None
            own = entry.typed.in_kernel_name()
            differing = {
                field: text for field, text in fields.items() if own.get(field, text) != text
            }
            if differing.keys() <= may_differ:
                yield _Match(entry, differing)

    def _read_fields(self, text: str, kernel_name: KernelName) -> dict[str, str]:
        """By field, what the template arguments at the start of `text` say."""
        grid, *other_arguments = printed_arguments(_first_brackets(text)) or [""]
        declared = self._grids(kernel_name.header)
        parameters = declared["templates"].get(grid.partition("<")[0].removeprefix("ck::"), ())
        arguments = printed_arguments(grid)
        if len(arguments) != len(parameters):  # the name is cut off, or from another CK
            return {}
        fields = {}
        for (parameter, enumerators), argument in zip(parameters, arguments, strict=True):
            field = _fields_by_parameter().get(_normal_name(parameter))
            if field and field not in kernel_name.ignored:
                value = _value(argument, declared["types"])
                fields[field] = brief(enumerators.get(str(value), value))
        if not all(size in fields for size in _TILE):
            return {}
        return kernel_name.complete(fields, other_arguments)


def _describe(family: str, fields: Mapping[str, str]) -> str:
    tile = "x".join(fields[size] for size in _TILE)
    traits = [fields.get(field, "") for field in ("a_dtype", "pipeline", "scheduler", "padding")]
    return " ".join([family, tile, *traits])


def _first_brackets(text: str) -> str:
    depth = 0
    for bracket in re.finditer("[<>]", text):
        depth += 1 if bracket[0] == "<" else -1
        if depth == 0:
            return text[: bracket.end()]
    return ""


def _normal_name(parameter: str) -> str:
    """A `Gridwise` template spells some names differently: `MPerXdl`, `AK1Value`."""
    return parameter.lower().removesuffix("_").removesuffix("value").removesuffix("custom")


@functools.cache
def _fields_by_parameter() -> dict[str, str]:
    return {
        _normal_name(parameter): field
        for field, parameters in parameters_by_field().items()
        for parameter in parameters
    }


def _value(text: str, type_names: dict[str, str]) -> Value:
    if text.startswith(("ck::Sequence<", "ck::Tuple<")):
        return tuple(_value(part, type_names) for part in printed_arguments(text))
    if number := _INTEGER.fullmatch(text):
        return int(number[1])
    if text in ("false", "true"):
        return int(text == "true")
    return type_names.get(text, text)
