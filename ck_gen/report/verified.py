"""What `verify` prints."""

from collections import Counter

from ck_gen.report.tabulate import text_table
from ck_gen.run.verdicts import VerifyReport


def table(report: VerifyReport) -> str:
    rows = [
        [
            result.id,
            result.status,
            len(result.right),
            len(result.declined) or "",
            result.kernels or "",
            result.seconds or "",
            result.cpu_seconds or "",
        ]
        for result in report.results
    ]
    columns = ["id", "status", "right problems", "declined", "kernels", "seconds", "cpu_seconds"]
    text = text_table(columns, rows)
    causes = [f"{result.id}: {result.cause}\n" for result in report.results if result.cause]
    return "\n".join([text, "".join(causes)]) if causes else text


def summary(report: VerifyReport) -> str:
    counts = Counter(result.status for result in report.results)
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    has_run = any(each.right or each.declined or each.status == "wrong" for each in report.results)
    ending = f"run on {report.place}" if has_run else "no problem was run"
    return f"{statuses or 'no instance was selected'}; {ending}"
