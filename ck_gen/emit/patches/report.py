"""Tell the user which kernels differ from CK's, and which edits don't apply to a tree."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from ck_gen.catalog.entry import Entry
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches.races import race_of, why_unmendable
from ck_gen.emit.patches.speedups import ADDITIONS
from ck_gen.errors import counted

log = logging.getLogger(__name__)


def report_patches(tree: CkTree, entries: Iterable[Entry] = ()) -> None:
    for addition in ADDITIONS:
        if not addition.applies_in(tree):
            log.info("in this CK, ck-gen can't %s; that only costs compile time", addition.purpose)

    racing = defaultdict(list)
    for entry in entries:
        if race := race_of(entry):
            racing[race].append(entry)
    for race, (first, *others) in racing.items():
        instances = counted(1 + len(others), "instance")
        if cause := why_unmendable(first, tree):
            log.warning("%s, such as %s: %s; run verify", instances, first.id, cause)
        elif race.patch.applied_in(tree):
            log.info("unlike CK's, the pipeline of %s is mended: %s", instances, race.cause)
