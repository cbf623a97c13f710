"""`make gradient-hit-rates WINNERS=FILE`: the ranking of gradients against MIOpen's winners.

FILE is as for `rank_convolutions`, with the columns `op` and `winner_split_k` too. `SAMPLE=N` takes
only every Nth row.
"""

import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import ck_gen
from ck_gen.io.tables import read_rows
from ck_gen.problems.kinds import kind_of
from ck_gen.tuning.ranking import Ranker
from tools.rank_convolutions import is_held_out

LEAST_HIT_RATES = {"conv_bwd_data 2D, other half": 0.88, "conv_bwd_weight 2D, other half": 0.82}
FOLDERS = [f"grouped_conv{n}d_bwd_{of}" for n in (2, 3) for of in ("data", "weight")]
FAMILIES_OF_2024 = ["conv_bwd_data", "classic_conv_bwd_weight", "two_stage_conv_bwd_weight"]
_TEMPLATE_AND_TILE = re.compile(r"(\w+)<\d+, (\d+), (\d+)")


def template_and_tile(entry):
    return entry.typed.template, str(entry.typed.m_per_block), str(entry.typed.n_per_block)


def judged(ranked, row):
    """The split is that of our candidate with the winner's tile, where both are known."""
    winner = _TEMPLATE_AND_TILE.match(row.text("winner")).groups()
    hit = next((each for each in ranked.candidates if template_and_tile(each) == winner), None)
    counts = {"rows": 1, "served": bool(ranked.candidates), "hit": bool(hit)}
    if hit and (measured := row.number("winner_split_k", default=0)):
        counts |= {"splits": 1, "near": measured / 2 <= ranked.split_k[hit.id] <= measured * 2}
    return counts


def main(file, step="1"):
    library = ck_gen.load(folders=FOLDERS).select("a_layout=NHWGK,NDHWGK", family=FAMILIES_OF_2024)
    rankers = {}
    for dtype in ("f16", "bf16", "f32"):
        own = library.select(f"dtype={dtype}", f"a_compute_dtype={dtype}")
        # MIOpen split only weight gradients.
        rankers[dtype, "conv_bwd_data"] = Ranker(own)
        rankers[dtype, "conv_bwd_weight"] = Ranker(own, max_split_k=128)
    tallies = defaultdict(Counter)
    for row in list(read_rows(Path(file), [("op", "dtype", "winner")]))[:: int(step)]:
        shape = kind_of(row.text("op")).shape.from_row(row)
        ranked = rankers[row.text("dtype"), shape.op].rank(shape, top=5)
        if ranked.why_none:
            print(f"unserved: {row.text('dtype')} {shape}: {ranked.why_none}")
        half = "other half" if is_held_out(shape) else "fitted half"
        tallies[f"{shape.op} {len(shape.image)}D, {half}"].update(judged(ranked, row))
    for label, tally in sorted(tallies.items()):
        rows, near = tally["rows"], tally["near"] / max(tally["splits"], 1)
        words = [f"{rows:,} rows", f"{rows - tally['served']} unserved"]
        words.append(f"{tally['hit'] / rows:.1%} in the first 5")
        words += [f"{near:.1%} of the splits within a factor of 2"] if near else []
        print(f"{label}: {', '.join(words)}")
    for label, least in LEAST_HIT_RATES.items():
        if tallies[label]["hit"] < least * tallies[label]["rows"]:
            sys.exit(f"{label}: the hit rate has fallen below {least:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
