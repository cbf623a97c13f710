"""What `trace` prints."""

from ck_gen.io.formats import Format
from ck_gen.report.document import Document, Section
from ck_gen.trace.comparison import Replacement, TraceComparison
from ck_gen.trace.profile import KernelTime, Pattern, Profile

_LONGEST_LABEL = 100
_KERNEL = ("calls", "us", "share", "ids", "kernel", "sources")


def profile_document(profile: Profile) -> Document:
    calls, total = sum(kernel.calls for kernel in profile.kernels), profile.microseconds
    named = sum(kernel.microseconds for kernel in profile.kernels if kernel.instances)
    return Document(
        Format("ck-gen-trace", version=1),
        {"calls": calls, "us": round(total, 3), "instances_share": _percent(named, total)},
        f"{calls:,} calls, {total:,.1f} us; {_percent(named, total)}% in known instances",
        [Section("kernels", [_kernel(kernel, total) for kernel in profile.kernels], _KERNEL)],
    )


def comparison_document(comparison: TraceComparison) -> Document:
    old, new = comparison.old.microseconds, comparison.new.microseconds
    change = ("old_us", "new_us", "percent")
    matched = [
        {"old_calls": a.calls, "new_calls": b.calls}
        | _change(a.microseconds, b.microseconds)
        | _identity(b)
        for a, b in comparison.matched
    ]
    return Document(
        Format("ck-gen-trace-comparison", version=1),
        _change(old, new),
        f"{old:,.1f} us to {new:,.1f} us ({_percent(new - old, old):+}%)",
        [
            Section(
                "patterns",
                [_patterns(*pair) for pair in comparison.patterns],
                ("old_launches", "new_launches", "old_kernels", "new_kernels", *change, "longest"),
            ),
            Section(
                "replaced",
                list(map(_replaced, comparison.replaced)),
                ("calls", *change, "old", "new"),
            ),
            Section("matched", matched, ("old_calls", "new_calls", *change, "kernel")),
            Section("only_old", [_kernel(k, old) for k in comparison.only_old], _KERNEL),
            Section("only_new", [_kernel(k, new) for k in comparison.only_new], _KERNEL),
        ],
    )


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0


def _change(old: float, new: float) -> dict[str, object]:
    return {"old_us": round(old, 3), "new_us": round(new, 3), "percent": _percent(new - old, old)}


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 3]}..."


def _labels(kernel: KernelTime) -> list[str]:
    known = [f"{entry.name} {kernel.description}".strip() for entry in kernel.instances]
    unknown = kernel.description and f"{kernel.description} (no known instance)"
    return known or [unknown or _short(kernel.name)]


def _identity(kernel: KernelTime) -> dict[str, object]:
    return {
        "ids": [entry.id for entry in kernel.instances],
        "kernel": _labels(kernel),
        "sources": [str(entry.origins[0].location) for entry in kernel.instances],
        "name": kernel.name,
    }


def _kernel(kernel: KernelTime, total: float) -> dict[str, object]:
    time = kernel.microseconds
    return {
        "calls": kernel.calls,
        "us": round(time, 3),
        "share": _percent(time, total),
    } | _identity(kernel)


def _replaced(replacement: Replacement) -> dict[str, object]:
    return {
        "calls": replacement.calls,
        **_change(replacement.old_microseconds, replacement.new_microseconds),
        "old": _labels(replacement.old),
        "new": _labels(replacement.new),
        "old_ids": [entry.id for entry in replacement.old.instances],
        "new_ids": [entry.id for entry in replacement.new.instances],
    }


def _patterns(old: Pattern | None, new: Pattern | None) -> dict[str, object]:
    row: dict[str, object] = {}
    for side, pattern in (("old", old), ("new", new)):
        if pattern:
            row[f"{side}_launches"], row[f"{side}_kernels"] = pattern.launches, len(pattern.names)
            row[f"{side}_us"] = round(sum(pattern.microseconds), 3)
            row["longest"] = _short(max(zip(pattern.microseconds, pattern.names, strict=True))[1])
    return row | (_change(sum(old.microseconds), sum(new.microseconds)) if old and new else {})
