"""Find the instances that a kernel's name fits.

The name holds the arguments of one of CK's `Gridwise` templates, not those of the instance. They
are bound to that template's parameters by name, as the CK tree declares them. Where the name comes
from another version of CK, they are read by their pattern.
"""

import functools
import itertools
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
from ck_gen.spelling import printed_arguments
from ck_gen.trace.demangle import demangled
from ck_gen.trace.grid_pattern import BUILT_IN_TYPES, fields_by_pattern, printed_value

_FUNCTION = re.compile(r"\b(kernel_\w+?)(?:_2lds)?(?:_mended)?(?=<(?:true, |false, )?ck::Gridwise)")
_OTHER_FUNCTION = re.compile(
    r"(?:void )?ck(?:_tile)?::(?:[\w:]|\(anonymous namespace\))*?(\w+)[<(]"
)
_FLAGS = ("true", "false")
_DEEPEST_NAME = 100
OF_ANOTHER_CK = "(another version of CK)"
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
            other = _OTHER_FUNCTION.match(name)
            return Identity(name, (), other[1] if other else "")
        arguments = printed_arguments(_first_brackets(name[function.end() :]))
        grid, *other_arguments = [*itertools.dropwhile(_FLAGS.__contains__, arguments)] or [""]
        by_pattern = fields_by_pattern(printed_arguments(grid))
        matches: list[_Match] = []
        description, is_declared = "", False
        # Several families may run on one kernel function.
        for family, kernel_name in self._by_function.get(function[1], ()):
            if not re.search(kernel_name.grid_word, grid.partition("<")[0]):
                continue
            declared = self._declared_fields(grid, kernel_name)
            # Two versions may have as many parameters, but in other places.
            if any(declared.get(size) != by_pattern[size] for size in _TILE if size in by_pattern):
                declared = {}
            is_declared = is_declared or bool(declared)
            fields = {
                f: v for f, v in (declared or by_pattern).items() if f not in kernel_name.ignored
            }
            fields = kernel_name.complete(fields, other_arguments)
            if all(size in fields for size in _TILE):
                matches += self._matches(family, fields, kernel_name.may_differ(fields))
                description = description or _describe(family, fields)
        if not description:
            return Identity(name, (), _describe(function[1], by_pattern) if grid else "")
        note = "" if is_declared else OF_ANOTHER_CK
        if not matches:
            return Identity(name, (), f"{description} {note}".rstrip())
        fewest = min(len(match.differing) for match in matches)
        best = [match for match in matches if len(match.differing) == fewest]
        if epilogue := best[0].differing.get("c_op"):
            note = f"with {epilogue} {note}".rstrip()
        return Identity("", tuple(match.entry for match in best), note)

    def _matches(
        self, family: str, fields: dict[str, str], may_differ: set[str]
    ) -> Iterator[_Match]:
        for entry in self._by_tile.get((family, *(fields[size] for size in _TILE)), ()):
            own = entry.typed.in_kernel_name() if entry.typed else {}
            differing = {
                field: text for field, text in fields.items() if own.get(field, text) != text
            }
            if own and differing.keys() <= may_differ:
                yield _Match(entry, differing)

    def _declared_fields(self, grid: str, kernel_name: KernelName) -> dict[str, str]:
        """By field, what the arguments say if this tree declares such a template."""
        declared = self._grids(kernel_name.header)
        parameters = declared["templates"].get(grid.partition("<")[0].removeprefix("ck::"), ())
        arguments = printed_arguments(grid)
        if len(arguments) != len(parameters):
            return {}
        fields, own = {}, dict(kernel_name.own_parameters)
        for (parameter, enumerators), argument in zip(parameters, arguments, strict=True):
            if field := own.get(parameter) or _fields_by_parameter().get(_normal_name(parameter)):
                value = printed_value(argument, BUILT_IN_TYPES | declared["types"])
                fields[field] = brief(enumerators.get(str(value), value))
        return fields


def _describe(operation: str, fields: Mapping[str, str]) -> str:
    tile = "x".join(fields[size] for size in _TILE if size in fields)
    types = [fields[field] for field in ("a_dtype", "b_dtype", "c_dtype") if field in fields]
    dtype = "/".join(types if len(set(types)) > 1 else types[:1])
    traits = [fields.get(field, "") for field in ("pipeline", "scheduler", "padding")]
    return " ".join(filter(None, [operation, tile, dtype, *traits]))


def _first_brackets(text: str) -> str:
    """Empty if the name is cut off, or nested as no kernel's is."""
    depth = 0
    for bracket in re.finditer("[<>]", text):
        depth += 1 if bracket[0] == "<" else -1
        if depth == 0:
            return text[: bracket.end()]
        if depth > _DEEPEST_NAME:
            break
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
