"""What generated sources leave out or replace, so that they compile sooner."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches.lean import KernelSwitch
from ck_gen.emit.patches.speedups import (
    FOR_LEAN_BUILDS,
    QUICK_SEQUENCES,
    QUICK_ZEROS,
    Addition,
    only_wave_size,
)
from ck_gen.emit.pruning import Kept

# Without it, LLVM inlines the same calls later, when the functions have become far smaller.
_EARLY_INLINING = "-amdgpu-early-inline-all"


class Speedups(NamedTuple):
    only_wave_size: int | None = None
    """Set if the kernels for the other wave size are skipped."""
    has_quick_sequences: bool = False
    quick_helpers: tuple[Addition, ...] = ()
    is_lean: bool = False
    kept: Mapping[str, Kept] = {}
    """By id, for the instances whose other kernels are left out."""
    switches: Mapping[str, KernelSwitch] = {}
    """By the header of the operation."""

    def wave_size_for(self, entry: Entry) -> int | None:
        """Only the families' templates are known to do without the other size."""
        return self.only_wave_size if entry.typed else None

    def helpers_for(self, entry: Entry) -> tuple[Addition, ...]:
        """Only the families' machine code has been compared with and without them."""
        return self.quick_helpers if entry.typed else ()

    def llvm_options(self, of_ck: Iterable[str]) -> list[str]:
        if not self.is_lean:
            return list(of_ck)
        others = [option for option in of_ck if not option.startswith(_EARLY_INLINING)]
        return [*others, f"{_EARLY_INLINING}=false"]  # hipcc would turn it on

    def is_whole(self, id_: str) -> bool:
        """Whether the instance runs every size that it would in CK, without split-K."""
        return id_ not in self.kept or self.kept[id_].is_whole


NO_SPEEDUPS = Speedups()


def speedups_for(tree: CkTree, gpus: Sequence[Gpu], *, is_lean: bool) -> Speedups:
    """With all kernels kept."""
    wanted = (QUICK_ZEROS, *FOR_LEAN_BUILDS) if is_lean else (QUICK_ZEROS,)
    helpers = tuple(helper for helper in wanted if helper.applies_in(tree))
    return Speedups(only_wave_size(tree, gpus), QUICK_SEQUENCES.applies_in(tree), helpers, is_lean)
