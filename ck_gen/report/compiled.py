"""What `compile` prints."""

from collections import Counter

from ck_gen.compile.resources import Resources
from ck_gen.compile.results import CompileReport
from ck_gen.report.tabulate import text_table


def table(report: CompileReport) -> str:
    columns = Resources.__struct_fields__
    rows = []
    errors = []
    for result in report.results:
        resources = [getattr(result.resources, name, "") for name in columns]
        rows.append([result.id, result.status, *resources, result.seconds, result.cpu_seconds])
        if result.error:
            errors.append(f"{result.id}: {result.error}\n")
    text = text_table(["id", "status", *columns, "seconds", "cpu_seconds"], rows)
    if errors:
        text += "\n" + "".join(errors)
    return text


def summary(report: CompileReport) -> str:
    counts = Counter(result.status for result in report.results)
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    return f"{statuses}; {len(report.results) - report.compiled:,} from the cache"
