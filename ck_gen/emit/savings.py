"""What generated sources leave out, so that they compile sooner."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.pruning import Kept, KernelSwitch, kept_kernels, kernel_switch
from ck_gen.errors import CkGenError
from ck_gen.io.files import read_bytes
from ck_gen.workload.tuned import TunedTable

DEVICE_BASE = "ck/tensor_operation/gpu/device/device_base.hpp"
SEQUENCE = "ck/utility/sequence.hpp"

# Without it, LLVM inlines the same calls later, when the functions have become far smaller.
_EARLY_INLINING = "-amdgpu-early-inline-all"
_WAVE_TILE_FUNCTION = re.compile(
    rb"template\s*<(\s*index_t \w+,){6}\s*bool IsWave64>\s*"
    rb"static constexpr auto GetNXdlPerWave2\(\)"
)
_RECURSIVE_HELPERS = (b"sorted_sequence_uniquify_impl", b"sequence_map_inverse_impl")
_OWN_SPECIALIZATION = re.compile(
    rb"struct\s+(sequence_unique_sort|is_valid_sequence_map|sequence_map_inverse)\s*<"
)

log = logging.getLogger(__name__)


class Savings(NamedTuple):
    only_wave_size: int | None = None
    """Set if the kernels for the other wave size are skipped."""
    is_lean: bool = False
    kept: Mapping[str, Kept] = {}
    """By id, for the instances whose other kernels are left out."""
    switches: Mapping[str, KernelSwitch] = {}
    """By the header of the operation."""
    has_quick_sequences: bool = False

    def wave_size_for(self, entry: Entry) -> int | None:
        """Only the families' templates are known to do without the other size."""
        return self.only_wave_size if entry.typed else None

    def llvm_options(self, cks: Iterable[str]) -> list[str]:
        if not self.is_lean:
            return list(cks)
        others = [option for option in cks if not option.startswith(_EARLY_INLINING)]
        return [*others, f"{_EARLY_INLINING}=false"]  # hipcc would turn it on

    def is_whole(self, id_: str) -> bool:
        """Whether the instance runs every size that it would in CK, without split-K."""
        return id_ not in self.kept or self.kept[id_].is_whole


NO_SAVINGS = Savings()


def only_wave_size(tree: CkTree, gpus: Sequence[Gpu]) -> int | None:
    """None for GPUs of both sizes, and for a CK that builds its kernels in another way."""
    sizes = {gpu.wave_size for gpu in gpus}
    header = tree.header(DEVICE_BASE)
    if len(sizes) == 1 and header and _WAVE_TILE_FUNCTION.search(read_bytes(header)):
        return sizes.pop()
    return None


def takes_quick_sequences(tree: CkTree) -> bool:
    """False for a CK that has rewritten these templates itself."""
    header = tree.header(SEQUENCE)
    text = read_bytes(header) if header else b""
    return all(name in text for name in _RECURSIVE_HELPERS) and not _OWN_SPECIALIZATION.search(text)


def choose_savings(
    catalog: Catalog,
    tree: CkTree,
    tables: Sequence[TunedTable] = (),
    *,
    gpus: Sequence[Gpu] = (),
    lean: bool = False,
) -> Savings:
    """`gpus` are those that the catalog is built for, if not only its own."""
    gpus = gpus or [catalog.gpu]
    default = Savings(only_wave_size(tree, gpus), has_quick_sequences=takes_quick_sequences(tree))
    if not lean:
        return default
    prunable = catalog.keep(lambda entry: entry.typed and entry.typed.is_prunable)
    switches = {}
    for header in sorted({entry.instance.operation.header for entry in prunable}):
        try:
            switches[header] = kernel_switch(tree, header, gpus)
        except CkGenError as misfit:
            log.warning("--lean builds every kernel of %s: %s", header, misfit.message)
    pruned = prunable.keep(lambda entry: entry.instance.operation.header in switches)
    return default._replace(is_lean=True, kept=kept_kernels(pruned, tables), switches=switches)
