"""What `trace` prints."""

from ck_gen.errors import counted
from ck_gen.io.formats import Format
from ck_gen.report.document import Document, Section
from ck_gen.trace.comparison import Replacement, TraceComparison
from ck_gen.trace.profile import KernelTime, Pattern, Profile

_LONGEST_LABEL = 100
_KERNEL_COLUMNS = ("calls", "us", "share", "ids", "kernel", "sources")
_TIME_COLUMNS = ("old_us", "new_us", "percent")
_PATTERN_COLUMNS = (
    "old_launches",
    "new_launches",
    "old_kernels",
    "new_kernels",
    *_TIME_COLUMNS,
    "longest",
)


def profile_document(profile: Profile) -> Document:
    calls = sum(kernel.calls for kernel in profile.kernels)
    total = profile.microseconds
    in_instances = sum(kernel.microseconds for kernel in profile.kernels if kernel.instances)
    share = _percent(in_instances, total)
    rows = [_kernel_row(kernel, total) for kernel in profile.kernels]
    return Document(
        format=Format("ck-gen-trace", version=1),
        overview={"calls": calls, "us": round(total, 3), "instances_share": share},
        headline=f"{counted(calls, 'call')}, {total:,.1f} us; {share}% in known instances",
        sections=[Section("kernels", rows, _KERNEL_COLUMNS)],
    )


def comparison_document(comparison: TraceComparison) -> Document:
    before, after = comparison.old.microseconds, comparison.new.microseconds
    patterns = [_pattern_row(old, new) for old, new in comparison.patterns]
    replaced = [_replaced_row(replacement) for replacement in comparison.replaced]
    matched = [_matched_row(old, new) for old, new in comparison.matched]
    only_old = [_kernel_row(kernel, before) for kernel in comparison.only_old]
    only_new = [_kernel_row(kernel, after) for kernel in comparison.only_new]
    return Document(
        format=Format("ck-gen-trace-comparison", version=1),
        overview=_time_change(before, after),
        headline=f"{before:,.1f} us to {after:,.1f} us ({_percent(after - before, before):+}%)",
        sections=[
            Section("patterns", patterns, _PATTERN_COLUMNS),
            Section("replaced", replaced, ("calls", *_TIME_COLUMNS, "old", "new")),
            Section("matched", matched, ("old_calls", "new_calls", *_TIME_COLUMNS, "kernel")),
            Section("only_old", only_old, _KERNEL_COLUMNS),
            Section("only_new", only_new, _KERNEL_COLUMNS),
        ],
    )


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0


def _time_change(old: float, new: float) -> dict[str, object]:
    return {"old_us": round(old, 3), "new_us": round(new, 3), "percent": _percent(new - old, old)}


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 3]}..."


def _labels(kernel: KernelTime) -> list[str]:
    if kernel.instances:
        return [f"{entry.name} {kernel.description}".strip() for entry in kernel.instances]
    if kernel.description:
        return [f"{kernel.description} (no known instance)"]
    return [_short(kernel.name)]


def _identity(kernel: KernelTime) -> dict[str, object]:
    return {
        "ids": [entry.id for entry in kernel.instances],
        "kernel": _labels(kernel),
        "sources": [str(entry.origins[0].location) for entry in kernel.instances],
        "name": kernel.name,
    }


def _kernel_row(kernel: KernelTime, total: float) -> dict[str, object]:
    return {
        "calls": kernel.calls,
        "us": round(kernel.microseconds, 3),
        "share": _percent(kernel.microseconds, total),
        **_identity(kernel),
    }


def _matched_row(old: KernelTime, new: KernelTime) -> dict[str, object]:
    return {
        "old_calls": old.calls,
        "new_calls": new.calls,
        **_time_change(old.microseconds, new.microseconds),
        **_identity(new),
    }


def _replaced_row(replacement: Replacement) -> dict[str, object]:
    return {
        "calls": replacement.calls,
        **_time_change(replacement.old_microseconds, replacement.new_microseconds),
        "old": _labels(replacement.old),
        "new": _labels(replacement.new),
        "old_ids": [entry.id for entry in replacement.old.instances],
        "new_ids": [entry.id for entry in replacement.new.instances],
    }


def _pattern_row(old: Pattern | None, new: Pattern | None) -> dict[str, object]:
    row: dict[str, object] = {}
    for side, pattern in (("old", old), ("new", new)):
        if pattern is None:
            continue
        row[f"{side}_launches"] = pattern.launches
        row[f"{side}_kernels"] = len(pattern.names)
        row[f"{side}_us"] = round(sum(pattern.microseconds), 3)
        _, longest = max(zip(pattern.microseconds, pattern.names, strict=True))
        row["longest"] = _short(longest)
    if old and new:
        row |= _time_change(sum(old.microseconds), sum(new.microseconds))
    return row
