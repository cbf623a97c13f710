"""Which kernels of an instance a lean build keeps.

A V3 GEMM has a kernel for each way in which its loop along K can end, with and without split-K,
and picks one at run time. templates/library/lean.j2 puts a stub in the place of the others.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.errors import CkGenError
from ck_gen.families.shared.shapes import Shape
from ck_gen.io.includes import Include, SearchPath
from ck_gen.workload.tuned import TunedTable

KernelSwitch = dict[str, int]
"""The kernel templates that an operation picks from, each with its number of type parameters."""

# How the operation must choose its kernel, for our copy of that choice to be right.
_CHOICE = (
    b"using GridwiseGemm64 =",
    b"index_t k_grain = arg.KBatch * KPerBlock;",
    b"index_t K_split = (arg.K + k_grain - 1) / k_grain * KPerBlock;",
    b"CalculateHasMainKBlockLoop(K_split)",
    b"CalculateKBlockLoopTailNum(K_split)",
)
_KERNEL_USE = re.compile(rb"(?<![\w:])(kernel_\w+)<")
_KERNEL_PARAMETERS = (
    rb"template <((?: ?typename \w+,){1,2}) bool \w+, InMemoryDataOperationEnum \w+, "
    rb"index_t \w+ = 1, TailNumber \w+ = TailNumber::Full> __global__ [^;{]*? %s\("
)


class Kept(NamedTuple):
    is_whole: bool
    """Whether it keeps every kernel without split-K."""
    problems: tuple[tuple[int, int], ...]
    """The K and the split of each problem whose kernel it keeps."""


def kernel_switch(tree: CkTree, header: str, gpus: Sequence[Gpu]) -> KernelSwitch:
    """Raises the reason why the pruning doesn't fit this header."""
    if any(gpu.wave_size != 64 for gpu in gpus):
        raise CkGenError("its kernels for waves of 32 aren't pruned")
    search = SearchPath([f"-I{folder}" for folder in tree.include_dirs])
    texts = [b" ".join(text.split()) for text in search.reachable([Include(header)]).values()]
    if not all(line in texts[0] for line in _CHOICE):
        raise CkGenError("in this CK it picks its kernel in a way that ck-gen doesn't know")
    switch = {}
    for name in sorted(set(_KERNEL_USE.findall(texts[0]))):
        declarations = (re.search(_KERNEL_PARAMETERS % name, t) for t in texts if name in t)
        declared = next(filter(None, declarations), None)
        if not declared:
            raise CkGenError(f"in this CK, {name.decode()} has parameters that ck-gen doesn't know")
        switch[name.decode()] = declared[1].count(b",")
    return switch


def kept_kernels(catalog: Catalog, tables: Sequence[TunedTable]) -> dict[str, Kept]:
    """By id. An instance is whole if it is a fallback, or if no problem is known for it."""
    uses: dict[str, set[Shape | None]] = defaultdict(set)
    for id_, problem in catalog.context.uses:
        # Without a table, nothing tells the caller which split the ranking had in mind.
        uses[id_] |= {problem, problem.with_split_k(1) if problem else None}
    for id_, problem in (use for table in tables for use in table.uses):
        uses[id_].add(problem)
    kept = {}
    for entry in catalog:
        problems = {(p.gemm.k, p.gemm.split_k) for p in uses[entry.id] if p is not None}
        is_whole = None in uses[entry.id] or not problems
        needed = [(k, split) for k, split in sorted(problems) if split > 1 or not is_whole]
        kept[entry.id] = Kept(is_whole, tuple(needed))
    return kept
