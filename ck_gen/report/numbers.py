"""Estimates as text, with no more digits than they deserve."""


def rounded(number: float) -> float:
    """To three significant digits, and without a point if that leaves it whole."""
    short = float(f"{number:.3g}")
    return int(short) if short.is_integer() else short


def time_text(us: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if rounded(us) >= size:
            return f"{rounded(us / size):,} {unit}"
    return f"{rounded(us)} µs"


def share_text(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
