"""select."""

import sys

import click

import ck_gen
from ck_gen.cli.app import main, note, output, terminal_width
from ck_gen.cli.options import format_option, selecting
from ck_gen.commands.selection import Selection


@main.command()
@selecting
@format_option("table", "json", "csv", "tuned")
@click.option("--explain", is_flag=True, help="Also say why each other instance can't run a shape.")
def select(selection: Selection, format_: str, explain: bool) -> None:
    """Rank the instances that can run each of --shapes."""
    from ck_gen.report.ranked import RankingReport

    if not selection.shapes:
        raise click.UsageError("Missing option '--shapes'.")
    shapes = ck_gen.read_shapes(selection.shapes)
    catalog = selection._replace(shapes=None).load()
    top, units = selection.top, selection.compute_units
    ranking = ck_gen.rank(
        catalog, shapes, top, compute_units=units, max_split_k=selection.max_split_k
    )
    output(RankingReport(catalog, ranking, explain=explain).text(format_, terminal_width()))
    unserved = [ranked for ranked in ranking if ranked.why_none]
    for shape, _, why in unserved:
        note(f"{selection.shapes}: no instance can run {shape}: {why}")
    sys.exit(bool(unserved) and not selection.allow_unserved)
