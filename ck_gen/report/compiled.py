"""What `compile` prints."""

from collections import Counter

from ck_gen.compile.resources import Resources
from ck_gen.compile.results import CompileReport
from ck_gen.report.tabulate import text_table


def table(report: CompileReport) -> str:
    no_resources = [""] * len(Resources._fields)
    rows = []
    errors = []
    for result in report.results:
        resources = result.resources or no_resources
        rows.append([result.id, result.status, *resources, result.seconds])
        if result.error:
            errors.append(f"{result.id}: {result.error}\n")
    text = text_table(["id", "status", *Resources._fields, "seconds"], rows)
    if errors:
        text += "\n" + "".join(errors)
    return text


def summary(report: CompileReport) -> str:
    counts = Counter(result.status for result in report.results)
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    return f"{statuses}; {len(report.results) - report.compiled:,} from the cache"
