"""`check`, which takes instances or a tuned table."""

from typing import NamedTuple

from ck_gen.catalog.checks import Finding, check
from ck_gen.commands.selection import Selection
from ck_gen.emit.patches.races import unmendable
from ck_gen.errors import counted
from ck_gen.tuning.stored_table import StoredTable
from ck_gen.tuning.table_file import checked_rows


class CheckReport(NamedTuple):
    findings: list[Finding]
    summary: str
    ok: bool


def check_selection(selection: Selection) -> CheckReport:
    if selection.files.table:
        return _check_table(selection, selection.files.table)

    catalog = selection.load(keep_going=True, keep_racing=True)
    races = [
        Finding(catalog[id_].origins[0].location, id_, "race", cause)
        for id_, cause in unmendable(catalog).items()
    ]
    findings = sorted([*check(catalog), *races])
    summary = f"{catalog.summary()}; {len({finding.id for finding in findings}):,} broken"
    unchecked = sum(entry.family is None for entry in catalog)
    if unchecked:
        summary += f"; {unchecked:,} not checked, as ck-gen has no rules for their templates"
    if unchecked == len(catalog):
        return CheckReport(findings, f"{summary}\nck-gen: error: nothing was checked", ok=False)
    return CheckReport(findings, summary, ok=not findings and not catalog.errors)


def _check_table(selection: Selection, table: StoredTable) -> CheckReport:
    findings, report = [], selection.files.report
    for arch in [selection.sources.arch] if selection.sources.arch else table.gpus:
        catalog = selection.with_sources(arch=arch).read_sources()
        if report:
            catalog = report.drop_from(catalog, keep_spilling=selection.filters.keep_spilling)
        findings += checked_rows(table, catalog)[1]
    summary = f"{selection.files.tuned}: {counted(len(findings), 'faulty row')}"
    return CheckReport(sorted(findings), summary, ok=not findings)
