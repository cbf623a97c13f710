"""What `compile` prints."""

from collections import Counter

from ck_gen.compile.assembly import Resources
from ck_gen.compile.results import CompileReport
from ck_gen.report.tabulate import text_table


def table(report: CompileReport) -> str:
    blank = [""] * len(Resources._fields)
    rows = ([r.id, r.status, *(r.resources or blank), r.seconds] for r in report.results)
    errors = "".join(f"{r.id}: {r.error}\n" for r in report.results if r.error)
    return text_table(["id", "status", *Resources._fields, "seconds"], rows) + (
        errors and f"\n{errors}"
    )


def summary(report: CompileReport) -> str:
    counts = Counter(result.status for result in report.results)
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    return f"{statuses}; {len(report.results) - report.compiled:,} from the cache"
