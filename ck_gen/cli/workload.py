"""select, tune and convert."""

import sys
from pathlib import Path
from typing import Any

import click

import ck_gen
from ck_gen.cli.app import main, note, noting_cpu_time, output, terminal_width
from ck_gen.cli.options import COMPILER_OPTIONS, format_option, selecting, with_options
from ck_gen.commands.selection import Selection


@main.command(epilog="--shapes shapes.csv --dtype bf16 --layout rcr")
@selecting
@format_option("table", "json", "csv", "tuned", "html")
@click.option("--explain", is_flag=True, help="Also say why each other instance can't run a shape.")
def select(selection: Selection, format_: str, explain: bool) -> None:
    """Rank the instances that can run each of --shapes, and estimate their times."""
    from ck_gen.report.ranked import RankingReport

    if not selection.files.shape_files:
        raise click.UsageError("Missing option '--shapes'.")
    if explain and format_ == "html":
        raise click.UsageError("The page has no room for --explain; use another --format.")
    catalog, shapes, table, budget = selection.load_unranked()
    top, units, max_split_k, allow_unserved = selection.ranking
    ranking = ck_gen.rank(catalog, shapes, top, compute_units=units, max_split_k=max_split_k)
    report = RankingReport(catalog, ranking, table, budget, explain=explain)
    unserved = [ranked for ranked in ranking if ranked.why_none]
    files = ", ".join(selection.files.shape_files)
    if format_ == "html":
        output(ck_gen.html_page(catalog, ranking, table=table, budget=budget, title=files))
    # A table that lacks some shapes would look whole to the next command.
    elif format_ != "tuned" or allow_unserved or not unserved:
        output(report.text(format_, terminal_width()))
    if format_ in ("table", "csv") and len(unserved) < len(ranking):
        note(report.summary())
    for ranked in unserved:
        note(f"{files}: no instance can run {ranked.shape.label}: {ranked.why_none}")
    if unserved and not allow_unserved:
        note(f"--allow-unserved skips such shapes.{report.ways_out()}")
        sys.exit(1)


@main.command(epilog="--shapes shapes.csv --dtype bf16 --layout rcr -o tuned.csv")
@selecting
@click.option("-o", "--output", "table", metavar="FILE", help="The tuned table to write.")
@click.option("--build-driver", metavar="DIR", help="Only build what measures; this needs no GPU.")
@click.option("--driver", metavar="DIR", help="Measure with that; this needs no CK or compiler.")
@with_options(COMPILER_OPTIONS)
def tune(selection: Selection, **options: Any) -> None:
    """Time the candidates for --shapes on a GPU, and write the winners."""
    from ck_gen.commands.tune import tune_selection

    with noting_cpu_time():
        message = tune_selection(selection, **options)
    note(message)


@main.command(epilog="a8w8_tuned_gemm.csv kernels -I include")
@click.argument("table")
@selecting
def convert(table: str, selection: Selection) -> None:
    """Print aiter's tuned TABLE as ours. GEMMs need their kernels' sources."""
    from ck_gen.report.shape_tables import tuned_text
    from ck_gen.tuning.aiter import converted

    output(tuned_text(converted(Path(table), selection.load())))
