"""Fit values that were not parsed from a CK tree to that tree's declarations, by name."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from ck_gen.catalog.catalog import Catalog, collect
from ck_gen.catalog.ids import meaningful_values
from ck_gen.ck.names import BEFORE_FP8_NAMES, OWN_EPILOGUE_HEADER, OWN_EPILOGUE_SCOPE
from ck_gen.ck.tree import CkTree
from ck_gen.errors import CkGenError, Location
from ck_gen.families import family_of
from ck_gen.families.shared.family import Family
from ck_gen.io.paths import absolute
from ck_gen.model import Found, Instance, Operation, Origin, Value, unqualified
from ck_gen.parse.outlines import read_declarations, read_names
from ck_gen.parse.session import Session, open_session
from ck_gen.spelling import spell_instance

_IN_PYTHON = Origin(Location("<python>"))
_COMMON_HEADER = "ck/utility/common_header.hpp"
# These declare every short name that the families know.
VOCABULARY_HEADERS = (
    "ck/tensor_operation/gpu/device/tensor_layout.hpp",
    "ck/tensor_operation/gpu/element/element_wise_operation.hpp",
)


class Declarations:
    """The templates of one CK tree, each read on first use."""

    def __init__(self, session: Session, include_dirs: Sequence[str] = ()) -> None:
        self._include_dirs = include_dirs
        self._tree = session.tree
        self._header = functools.cache(self._find_header)
        self._in_header = functools.cache(functools.partial(read_declarations, session))
        self._names = functools.cache(functools.partial(read_names, session, _COMMON_HEADER))

    def bind(self, kernel: Family, origin: Origin = _IN_PYTHON, beside: Path = Path()) -> Found:
        """`beside` is the first folder in which its own headers are looked for."""
        operation = self._find(kernel.header, kernel.template, kernel.interface)
        own = [self._header(name, beside) for name in kernel.includes]
        values = kernel.to_values()
        if any(str(value).startswith(f"{OWN_EPILOGUE_SCOPE}::") for value in values.values()):
            own.append(OWN_EPILOGUE_HEADER)
        includes = tuple(dict.fromkeys((*VOCABULARY_HEADERS, *own)))
        if not (wrapped := kernel.wrapped()):
            return Found(_fit(self._as_named_here(values), operation, includes), origin)
        inner = self.bind(wrapped, origin, beside).instance
        values[kernel.wrapping_parameter] = spell_instance(inner)
        outer = _fit(values, operation, tuple(dict.fromkeys((wrapped.header, *includes))))
        nested = tuple(inner.values.items())
        return Found(attrs.evolve(outer, nested=nested, nested_defaults=inner.defaults), origin)

    def has(self, family: type[Family]) -> bool:
        """An older CK lacks some templates."""
        in_header = self._in_header(family.header) if self._tree.header(family.header) else ()
        return any(family_of(operation) is family for operation in in_header)

    def rebind(self, found: Found) -> Found:
        old = found.instance.operation
        new = self._find(old.header, old.short_name, unqualified(old.interface.name))
        if new == old:
            return found
        try:
            values = self._as_named_here(meaningful_values(found.instance))
            instance = _fit(values, new, found.instance.includes)
        except CkGenError as error:
            raise CkGenError(f"in this CK tree, {error.message}", found.origin.location) from None
        refitted = attrs.evolve(found.instance, operation=new, arguments=instance.arguments)
        return attrs.evolve(found, instance=refitted)

    def _as_named_here(self, values: Mapping[str, Value]) -> dict[str, Value]:
        used = BEFORE_FP8_NAMES.keys() & set(values.values())
        lacking = {name for name in used if unqualified(name) not in self._names()}
        return {
            parameter: BEFORE_FP8_NAMES[str(value)] if value in lacking else value
            for parameter, value in values.items()
        }

    def _find_header(self, name: str, beside: Path) -> str:
        if self._tree.header(name) or name == OWN_EPILOGUE_HEADER:
            return name
        for folder in (str(beside), ".", *self._include_dirs):
            if (file := absolute(Path(folder, name))).is_file():
                return str(file)
        raise CkGenError(
            "no such header, in CK, beside its source, here or in the include folders",
            Location(name),
        )

    def _find(self, header: str, name: str, interface: str) -> Operation:
        for operation in self._in_header(header):
            if (operation.short_name, unqualified(operation.interface.name)) == (name, interface):
                return operation
        raise CkGenError(f"declares no {name} that derives from {interface}", Location(header))


def _fit(values: Mapping[str, Value], operation: Operation, includes: tuple[str, ...]) -> Instance:
    family = family_of(operation)
    implied = family.later_added if family else {}
    declared = {parameter.name for parameter in operation.parameters}
    # An older tree lacks a later-added parameter, and behaves as its implied value says.
    needed = {
        name: value
        for name, value in {**implied, **values}.items()
        if name in declared or implied.get(name) != value
    }
    return operation.bind(needed, includes)


def in_tree(catalog: Catalog, tree: CkTree) -> Catalog:
    """The catalog with the parameter order and the defaults of `tree`."""
    if catalog.context.tree == tree.root:
        return catalog
    with open_session(tree, catalog.gpu, catalog.context.compiler) as session:
        declarations = Declarations(session)
        found = [
            declarations.rebind(Found(entry.instance, origin))
            for entry in catalog
            for origin in entry.origins
        ]
    inputs = catalog.context.inputs | session.inputs.states
    context = attrs.evolve(catalog.context, tree=tree.root, inputs=inputs)
    return collect(found, catalog.gpu, context, catalog.rejections)
