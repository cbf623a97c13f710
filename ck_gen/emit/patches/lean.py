"""Put a stub in the place of the kernels that a lean build leaves out.

A V3 GEMM has a kernel for each way in which its loop along K can end, with and without split-K,
and picks one at run time. templates/patches/lean.j2 repeats that choice.
"""

import logging
import re
from collections.abc import Iterable, Sequence

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.errors import CkGenError
from ck_gen.io.includes import Include, SearchPath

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


log = logging.getLogger(__name__)


def kernel_switches(
    tree: CkTree, headers: Iterable[str], gpus: Sequence[Gpu]
) -> dict[str, KernelSwitch]:
    """For those of these operations' headers that can be pruned."""
    switches = {}
    for header in sorted(headers):
        try:
            switches[header] = _kernel_switch(tree, header, gpus)
        except CkGenError as error:
            log.warning("every kernel of %s is built: %s", header, error.message)
    return switches


def _kernel_switch(tree: CkTree, header: str, gpus: Sequence[Gpu]) -> KernelSwitch:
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
