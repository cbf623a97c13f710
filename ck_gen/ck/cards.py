"""The cards that `--arch` takes by name, with their peak clocks and bandwidths."""

from typing import NamedTuple


class Card(NamedTuple):
    """One device as HIP sees it, so one half of an MI250."""

    name: str
    chip: str
    compute_units: int
    peak_mhz: float
    gb_per_s: float
    """The peak bandwidth of its memory."""
    share_of_clock: float = 1
    """What it sustains in a kernel, as far as the chip's fitted constants don't say that."""


# Fitted to an MI300X, against the MI308X, which has fewer such compute units at a lower clock.
_MI300_UNDER_LOAD = 0.69

CARDS = {
    card.name: card
    for card in (
        Card("MI100", "gfx908", 120, 1502, 1229),
        Card("MI250X", "gfx90a", 110, 1700, 1638),
        Card("MI250", "gfx90a", 104, 1700, 1638),
        Card("MI210", "gfx90a", 104, 1700, 1638),
        Card("MI300X", "gfx942", 304, 2100, 5300, _MI300_UNDER_LOAD),
        Card("MI325X", "gfx942", 304, 2100, 6000, _MI300_UNDER_LOAD),
        Card("MI300A", "gfx942", 228, 2100, 5300, _MI300_UNDER_LOAD),
        Card("MI308X", "gfx942", 80, 1420, 5300),
        Card("MI355X", "gfx950", 256, 2400, 8000),
        Card("MI350X", "gfx950", 256, 2200, 8000),
        Card("RX6900XT", "gfx1030", 80, 2250, 512),
        Card("RX7900XTX", "gfx1100", 96, 2500, 960),
        Card("RX7900XT", "gfx1100", 84, 2400, 800),
        Card("RX7800XT", "gfx1101", 60, 2430, 624),
        Card("RX9060XT", "gfx1200", 32, 3130, 320),
        Card("RX9070XT", "gfx1201", 64, 2970, 640),
        Card("RX9070", "gfx1201", 56, 2520, 640),
    )
}
"""Of a chip's cards, the first is the one that the chip's name stands for."""


def instinct_with(compute_units: int) -> str:
    """The chip of the Instinct cards that have so many, or nothing if none has."""
    instincts = (card for card in CARDS.values() if card.name.startswith("MI"))
    return next((card.chip for card in instincts if card.compute_units == compute_units), "")
