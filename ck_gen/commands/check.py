"""`check`, which takes instances or a tuned table."""

from typing import NamedTuple

from ck_gen.catalog.checks import Problem, check, coverage
from ck_gen.commands.selection import Selection, unmendable
from ck_gen.errors import counted
from ck_gen.workload.tuned_file import check_tuned, gpus_in


class Findings(NamedTuple):
    problems: list[Problem]
    summary: str
    ok: bool


def check_selection(selection: Selection) -> Findings:
    if selection.tuned:
        return _check_table(selection, selection.tuned)
    catalog = selection.load(keep_going=True, keep_racing=True)
    races = [
        Problem(catalog[id_].origins[0].location, id_, "race", cause)
        for id_, cause in unmendable(catalog).items()
    ]
    problems = sorted([*check(catalog), *races])
    summary = f"{catalog.summary()}; {len({problem.id for problem in problems}):,} broken"
    in_full, in_part, unchecked = coverage(catalog)
    if in_part:
        summary += f"; {in_part:,} checked only in part, as their templates have no family"
    if unchecked:
        summary += f"; {unchecked:,} not checked, as ck-gen has no rules for their templates"
    if not in_full + in_part:
        return Findings(problems, f"{summary}\nck-gen: error: nothing was checked", ok=False)
    return Findings(problems, summary, ok=not problems and not catalog.errors)


def _check_table(selection: Selection, table: str) -> Findings:
    problems = []
    for arch in [selection.arch] if selection.arch else gpus_in(table):
        problems += check_tuned(
            table, selection.unfiltered()._replace(arch=arch).load(keep_racing=True)
        )
    summary = f"{table}: {counted(len(problems), 'faulty row')}"
    return Findings(sorted(problems), summary, ok=not problems)
