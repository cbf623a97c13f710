"""The cost model of an instance, and which public times its estimates were checked against."""

import functools
from collections.abc import Iterable

from ck_gen.catalog.entry import Entry
from ck_gen.ck.cards import CARDS, Card
from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.family import Family
from ck_gen.problems.cost import Cost
from ck_gen.problems.kinds import kind_of

_EXPERTS = ("moe_gemm", "moe_gemm_block_scale")
_ON_BOTH = ("gemm_multi_d", "gemm_preshuffled", "gemm_block_scale_preshuffled", *_EXPERTS)
TIMED_FAMILIES = {
    "MI300X": {
        *("batched_gemm", "gemm_block_scale", *_EXPERTS),
        *("classic_conv_fwd", "grouped_conv_fwd", "conv_bwd_data"),
        *("classic_conv_bwd_weight", "two_stage_conv_bwd_weight"),
    },
    "MI308X": {*_ON_BOTH},
    "MI355X": {*_ON_BOTH, "gemm_block_scale", "gemm_mx"},
}
"""By card, those with ten or more public times. `make estimates` checks this against its data."""


def cost_of(instance: Entry | Family, gpu: Gpu) -> Cost:
    kernel = instance.typed if isinstance(instance, Entry) else instance
    assert kernel is not None
    return _cost(kernel, gpu, gpu.card)


@functools.lru_cache(maxsize=4096)
def _cost(kernel: Family, gpu: Gpu, card: Card) -> Cost:
    """`card` is only part of the cache's key, since GPUs of any size are equal."""
    return kind_of(kernel.op).cost(kernel.tuning().tile, gpu)


def is_checked(entry: Entry, gpu: Gpu) -> bool:
    """Whether public times of such an instance on this card stand behind its estimates."""
    return not _why_unchecked(entry, gpu)


def caveats(entries: Iterable[Entry], gpu: Gpu) -> list[str]:
    """Sentences on the estimates of these instances that no public time has checked."""
    card = gpu.card
    if card.name not in CARDS:
        peaks = f"{card.peak_mhz:,.0f} MHz and {card.gb_per_s:,.0f} GB/s"
        return [f"No times are public for the {card.name}. Its estimates assume {peaks}."]
    if card.name not in TIMED_FAMILIES:
        return [f"No times are public for the {card.name}, so its estimates are unchecked."]
    if lacking := sorted({_why_unchecked(entry, gpu) for entry in entries} - {""}):
        return [f"Unchecked on the {card.name}, as no times are public: {', '.join(lacking)}."]
    return []


def _why_unchecked(entry: Entry, gpu: Gpu) -> str:
    """What there are no times of."""
    if entry.kind not in TIMED_FAMILIES.get(gpu.card.name, ()):
        return entry.kind
    assert entry.signature is not None
    is_conv = entry.signature.op.startswith("conv")
    if is_conv and not entry.signature.layout.startswith("NHWGC"):
        return "convolutions other than 2D with channels last"
    return ""
