"""How the model's values and instances are written in C++."""

import functools
import re

from ck_gen.errors import CkGenError
from ck_gen.model import Instance, Value

_UNQUALIFIED_NAME = re.compile(r"(?<![\w:])\w+")


@functools.lru_cache(maxsize=4096, typed=True)
def spell(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple):
        template = "Sequence" if value and isinstance(value[0], int) else "Tuple"
        return f"ck::{template}<{', '.join(map(spell, value))}>"
    return str(value)


def spell_instance(instance: Instance) -> str:
    """The fully qualified type, with every argument written out."""
    return f"{instance.operation.name}<{', '.join(map(spell, instance.arguments))}>"


def spell_interface(instance: Instance) -> str:
    """The base class of an instance, as valid inside CK's `device` namespace."""
    interface, values = instance.operation.interface, instance.values

    def substitute(match: re.Match[str]) -> str:
        name = match.group()
        return spell(values.get(name, name))

    arguments = _UNQUALIFIED_NAME.sub(substitute, ", ".join(interface.arguments))
    return f"{interface.name}<{arguments}>" if arguments else interface.name


def printed_arguments(spelling: str) -> list[str]:
    """The last template argument list of a printed type: `A<1>::B<2, C<3>>` has `2` and `C<3>`."""
    if not spelling.endswith(">"):
        return []
    arguments = []
    depth = 0
    end = len(spelling) - 1
    for index in reversed(range(len(spelling))):
        character = spelling[index]
        if character in ">)":
            depth += 1
        elif character in "<(":
            depth -= 1
        if depth == 0 or (depth == 1 and character == ","):
            arguments.append(spelling[index + 1 : end].strip())
            end = index
        if depth == 0:
            break
    return [argument for argument in reversed(arguments) if argument]


def include_name(header: object) -> str:
    """A header in quotes, or in `<>` if its name holds a quote: `#include` has no escapes."""
    if '"' not in str(header):
        return f'"{header}"'
    if ">" in str(header):
        raise CkGenError(f'cannot #include {header}: its name holds both " and >')
    return f"<{header}>"


def comma_separated(text: str | None) -> list[str]:
    """The values of an option. A comma inside a type, as in `Op<1, 2>`, separates nothing."""
    return printed_arguments(f"<{text or ''}>")
