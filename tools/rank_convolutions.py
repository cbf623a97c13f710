"""`make hit-rates WINNERS=FILE`: the ranking against MIOpen's measured winners.

FILE is a list of shapes with two more columns: `dtype`, and `winner`, the fastest instance as
`GetTypeString()` prints it. docs/benchmarks.md says where such measurements come from.
"""

import contextlib
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import ck_gen
from ck_gen.io.tables import read_rows
from ck_gen.tuning.ranking import Ranker
from tools.support.halves import in_other_half

LEAST_HIT_RATES = {"2D all, other half": 0.83, "3D all, other half": 0.72}
_TEMPLATE_AND_TILE = re.compile(r"(\w+)<\d+, (\d+), (\d+), (\d+)")


def is_held_out(shape):
    """The constants were fitted on the other layers."""
    return in_other_half(shape.c, shape.k, shape.groups)


def template_and_tile(entry):
    return entry.typed.template, *map(str, entry.typed.tile_sizes().values())


def report_type_strings(file):
    winners = Counter(row.text("winner") for row in read_rows(Path(file), [("winner",)]))
    library, found = ck_gen.load(), {}
    for text, rows in winners.items():
        with contextlib.suppress(ck_gen.CkGenError):
            library.named(text)
            found[text] = rows
    share = sum(found.values()) / winners.total()
    print(f"{len(found)} of {len(winners)} winners are found by name, for {share:.1%} of the rows")


def main(file):
    report_type_strings(file)
    library = ck_gen.load().select("a_layout=NHWGC,NDHWGC")
    rankers = {
        dtype: Ranker(library.select(f"dtype={dtype}", f"a_compute_dtype={dtype}"))
        for dtype in ("f16", "bf16", "f32")
    }
    tallies = defaultdict(Counter)
    for row in read_rows(Path(file), [("dtype", "winner")]):
        try:
            shape = ck_gen.ConvShape.from_row(row)
        except ck_gen.CkGenError as error:
            tallies[error.message]["rows"] += 1
            continue
        candidates = rankers[row.text("dtype")].rank(shape, top=5).candidates
        winner = _TEMPLATE_AND_TILE.match(row.text("winner")).groups()
        half = "other half" if is_held_out(shape) else "fitted half"
        for dtype in (row.text("dtype"), "all"):
            tallies[f"{len(shape.image)}D {dtype}, {half}"].update(
                rows=1, served=bool(candidates), hit=winner in map(template_and_tile, candidates)
            )
    for label, tally in sorted(tallies.items()):
        rows, served, hit = tally["rows"], tally["served"], tally["hit"]
        print(
            f"{label}: {rows:,} rows, {served / rows:.2%} served, {hit / rows:.1%} in the first 5"
        )
    for label, least in LEAST_HIT_RATES.items():
        if tallies[label]["hit"] < least * tallies[label]["rows"]:
            sys.exit(f"{label}: the hit rate has fallen below {least:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
