"""Every live row of CK's tables for one GPU, with the open parameters swept."""

import itertools
import logging
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import attrs

from ck_gen.ck.names import PADDINGS, SCHEDULERS
from ck_gen.errors import CkGenError, Location
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.inductor.targets import TARGETS, target_for
from ck_gen.model import Found, Instance, Value, unqualified
from ck_gen.parse.ck_library import read_library
from ck_gen.parse.instance_tables import Table, instantiate, list_tables
from ck_gen.parse.session import Session

POOLS = {"default": ("Default", "MPadding", "MNKPadding"), "full": tuple(PADDINGS.names)}
# Inductor's convolutions are two-dimensional.
FOLDERS = ("gemm_universal", "gemm_universal_batched", "grouped_conv2d_fwd")

log = logging.getLogger(__name__)


class TableRow(NamedTuple):
    kernel: XdlV3
    location: Location


def table_rows(session: Session, paddings: Sequence[str]) -> list[TableRow]:
    folders = [folder for folder in FOLDERS if (session.tree.library / folder).is_dir()]
    library = [f for f in read_library(session, folders) if target_for(f.instance.operation)]
    registered = [found for found in library if not found.rejection]
    headers = [target.family.header for target in TARGETS.values()]
    calls = [
        (table, arguments)
        for table in list_tables(session, folders, headers)
        for arguments in _argument_lists(table, registered, paddings, session.gpu.name)
    ]
    found = instantiate(session, calls)

    # A table that a source keeps to itself can't be swept, so it counts as it is registered.
    swept = {table for table, _ in calls}
    registered_lines = {each.origin.location for each in registered}
    unswept = {line for line in registered_lines if not any(table.holds(line) for table in swept)}
    found += [each for each in registered if each.origin.location in unswept]

    # CK excludes a row on this GPU by registering it only for others.
    excluded = {each.origin.location for each in library} - registered_lines
    return [
        TableRow(kernel, each.origin.location)
        for each in found
        if each.origin.location not in excluded and (kernel := as_kernel(each.instance))
    ]


def as_kernel(instance: Instance) -> XdlV3 | None:
    """None for a template that Inductor doesn't render, or a value that its family doesn't take."""
    target = target_for(instance.operation)
    try:
        kernel = target.family.from_instance(instance) if target else None
    except CkGenError as error:
        log.warning("a row is left out: %s", error.message)
        return None
    if kernel is None or not kernel.extra:
        return kernel
    return attrs.evolve(kernel, extra=unusual_values(instance, dict(kernel.extra)))


def unusual_values(instance: Instance, names: Collection[str]) -> dict[str, Value]:
    """The values of those of these parameters that aren't at their defaults."""
    values = instance.values
    return {
        parameter.name: values[parameter.name]
        for parameter in instance.operation.parameters
        if parameter.name in names and values[parameter.name] != parameter.default_in(values)
    }


def _argument_lists(
    table: Table, registered: list[Found], paddings: Sequence[str], gpu: str
) -> Iterator[list[Value]]:
    """Every combination of the swept values with the other arguments as CK registers them."""
    swept = {
        name: values
        for name, type_ in table.open_parameters
        if (values := _swept_values(unqualified(type_), registered, paddings)) is not None
    }
    others = [name for name, _ in table.open_parameters if name not in swept]
    settings = _registered_values(others, table, registered)
    if not settings:
        missing = ", ".join(others)
        log.warning("%s: no values for %s on %s, so it isn't swept", table.name, missing, gpu)
    for setting, choice in itertools.product(settings, itertools.product(*swept.values())):
        chosen = dict(zip([*others, *swept], [*setting, *choice], strict=True))
        yield [chosen[name] for name, _ in table.open_parameters]


def _swept_values(
    enumeration: str, registered: list[Found], paddings: Sequence[str]
) -> Sequence[Value] | None:
    if enumeration == "GemmSpecialization":
        return [PADDINGS.full(padding) for padding in paddings]
    if enumeration == "BlockGemmPipelineScheduler":
        return list(SCHEDULERS.names.values())
    if enumeration == "ConvolutionForwardSpecialization":
        used = (found.instance.values.get("ConvForwardSpecialization") for found in registered)
        return list(dict.fromkeys(filter(None, used)))
    return None


def _registered_values(
    names: list[str], table: Table, registered: list[Found]
) -> list[tuple[Value, ...]]:
    """A table's parameters bear the operation's names, so its instances show their values."""
    if not names:
        return [()]
    own = [found for found in registered if table.holds(found.origin.location)]
    settings = []
    for found in own or registered:
        values = found.instance.values
        if all(name in values for name in names):
            settings.append(tuple(values[name] for name in names))
    return list(dict.fromkeys(settings))
