"""Every live row of CK's tables for one GPU, with the open parameters swept."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ck_gen.ck.names import PADDINGS, SCHEDULERS
from ck_gen.errors import Location
from ck_gen.families import FAMILIES, Kernel, family_of
from ck_gen.model import Found, Value, unqualified
from ck_gen.parse.ck_library import read_library
from ck_gen.parse.instance_tables import Table, instantiate, list_tables
from ck_gen.parse.session import Session

POOLS = {"default": ("Default", "MPadding", "MNKPadding"), "full": tuple(PADDINGS.names)}
# Inductor's convolutions are two-dimensional.
_FOLDERS = ("gemm_universal", "gemm_universal_batched", "grouped_conv2d_fwd")

log = logging.getLogger(__name__)


class TableRow(NamedTuple):
    kernel: Kernel
    location: Location


def table_rows(session: Session, paddings: Sequence[str]) -> list[TableRow]:
    folders = [folder for folder in _FOLDERS if (session.tree.library / folder).is_dir()]
    library = [f for f in read_library(session, folders) if family_of(f.instance.operation)]
    registered = [found for found in library if not found.rejection]
    tables = list_tables(session, folders, (family.header for family in FAMILIES.values()))
    calls = [
        (t, values)
        for t in tables
        for values in _arguments(session.gpu.name, t, registered, paddings)
    ]
    found = instantiate(session, calls)
    # A table that a source keeps to itself can't be swept, so it counts as it is registered.
    swept = {table for table, _ in calls}
    in_tables = {
        line: any(table.holds(line) for table in swept)
        for line in {sighting.origin.location for sighting in registered}
    }
    found += [sighting for sighting in registered if not in_tables[sighting.origin.location]]

    # CK excludes a row on this GPU by registering it only for others.
    excluded = {f.origin.location for f in library}.difference(in_tables)
    return [
        TableRow(family.from_instance(sighting.instance), sighting.origin.location)
        for sighting in found
        if sighting.origin.location not in excluded
        and (family := family_of(sighting.instance.operation))
    ]


def _arguments(
    gpu: str, table: Table, registered: list[Found], paddings: Sequence[str]
) -> Iterator[list[Value]]:
    sweeps: dict[str, Sequence[Value]] = {
        "GemmSpecialization": [PADDINGS.full(padding) for padding in paddings],
        "BlockGemmPipelineScheduler": list(SCHEDULERS.names.values()),
    }
    if any(unqualified(type_).startswith("Convolution") for _, type_ in table.open_parameters):
        values = (f.instance.values.get("ConvForwardSpecialization") for f in registered)
        sweeps["ConvolutionForwardSpecialization"] = list(dict.fromkeys(filter(None, values)))
    swept = {
        n: sweeps[unqualified(t)] for n, t in table.open_parameters if unqualified(t) in sweeps
    }
    others = [name for name, _ in table.open_parameters if name not in swept]

    # The others bear the operation's names, so its registered instances show their values.
    own = [found for found in registered if table.holds(found.origin.location)]
    examples = (found.instance.values for found in own or registered) if others else [{}]
    settings = dict.fromkeys(
        tuple(values[name] for name in others) for values in examples if values.keys() >= {*others}
    )
    if not settings:
        log.warning(
            "%s: no values for %s on %s, so it isn't swept", table.name, ", ".join(others), gpu
        )
    for setting, choice in itertools.product(settings, itertools.product(*swept.values())):
        chosen = dict(zip([*others, *swept], [*setting, *choice], strict=True))
        yield [chosen[name] for name, _ in table.open_parameters]
