"""The wheel's WMMA lists. Their ops have the fields of the XDL ones, and `is_wmma` set."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ck_gen.catalog.catalog import Context, collect
from ck_gen.catalog.columns import column, positions
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches.patch import why_not_applicable
from ck_gen.errors import CkGenError
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.inductor.ops import why_unrenderable
from ck_gen.inductor.rows import FOLDERS, unusual_values
from ck_gen.inductor.targets import TARGETS, Target
from ck_gen.model import Operation
from ck_gen.parse.ck_library import read_library
from ck_gen.parse.outlines import read_declarations
from ck_gen.parse.session import Session, open_session

_TYPES = ("f16", "bf16")

log = logging.getLogger(__name__)


class WmmaOp(NamedTuple):
    entry: Entry
    kernel: XdlV3
    """The XDL instance that has the same values."""
    rendered_as: Operation


def wmma_ops(tree: CkTree, gpus: Sequence[Gpu], faults: Mapping[str, str]) -> list[WmmaOp]:
    """What CK registers for each of these GPUs that has WMMA, in the order of the ids."""
    by_gpu = []
    for gpu in gpus:
        if gpu.has_wmma:
            with open_session(tree, gpu) as session:
                by_gpu.append({op.entry.id: op for op in _registered(session)})
    everywhere = set.intersection(*map(set, by_gpu)) if by_gpu else set()
    return [by_gpu[0][id_] for id_ in sorted(everywhere - faults.keys())]


def _registered(session: Session) -> Iterator[WmmaOp]:
    tree = session.tree
    found = read_library(session, [name for name in FOLDERS if (tree.library / name).is_dir()])
    for target in TARGETS.values():
        rows = [each for each in found if each.instance.operation.short_name == target.wmma_rows]
        declared = []
        if rows and target.wmma_header and tree.header(target.wmma_header):
            declared = read_declarations(session, target.wmma_header)
        if target.wmma_header and not declared:
            continue
        if rows and (reason := why_not_applicable(target.wmma_patches, tree)):
            log.warning("%s, so its WMMA ops are left out", reason)
            continue
        for entry in collect(rows, session.gpu, Context()).runnable():
            rendered_as = declared[0] if declared else entry.instance.operation
            kernel = _with_same_values(entry, target)
            if kernel and not why_unrenderable(kernel, rendered_as):
                yield WmmaOp(entry, kernel, rendered_as)


def _with_same_values(entry: Entry, target: Target) -> XdlV3 | None:
    instance = entry.instance
    if column(instance, "dtype") not in _TYPES:
        return None
    places = positions(instance.operation)
    fields = {field: places[field] for field in target.family.parameter_names() if field in places}
    keywords = {field: instance.arguments[place] for field, place in fields.items()}
    others = [name for name in instance.values if places[name] not in fields.values()]
    try:
        return target.family(**keywords, extra=unusual_values(instance, others))  # type: ignore[arg-type]
    except CkGenError:
        return None
