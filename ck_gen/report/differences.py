"""What `diff` prints."""

from ck_gen.catalog.entry import Entry
from ck_gen.compare.coverage import Coverage
from ck_gen.compare.declarations import ParameterChange
from ck_gen.compare.difference import Change, Difference
from ck_gen.compare.instances import FieldDifference, diff_instances
from ck_gen.compare.patterns import ChangePattern, describe_change, patterns
from ck_gen.io.formats import Format
from ck_gen.report.document import Document, Section


def document(difference: Difference) -> Document:
    counts = {
        "kept": len(difference.kept),
        "added": len(difference.added),
        "removed": len(difference.removed),
        "changed": len(difference.changed),
    }
    frequent = [pattern._asdict() for pattern in patterns(difference)]
    parameters = [change._asdict() for change in difference.parameters]
    lost = [each._asdict() for each in difference.lost]
    added = [_entry_row(entry) for entry in difference.added]
    removed = [_entry_row(entry) for entry in difference.removed]
    changed = [_change_row(change) for change in difference.changed]
    return Document(
        format=Format("ck-gen-diff", version=1),
        overview=counts,
        headline=", ".join(f"{count:,} {kind}" for kind, count in counts.items()),
        sections=[
            Section("patterns", frequent, ChangePattern._fields),
            Section("parameters", parameters, ParameterChange._fields),
            Section("no_instance_left", lost, Coverage._fields),
            Section("added", added, ("name", "source"), is_detail=True),
            Section("removed", removed, ("name", "source"), is_detail=True),
            Section("changed", changed, ("old_id", "name", "change"), is_detail=True),
        ],
    )


def document_of_instances(old: Entry, new: Entry) -> Document:
    rows = [each._asdict() for each in diff_instances(old, new)]
    verdict = "" if rows else "\nThese are the same instance."
    return Document(
        format=Format("ck-gen-instance-diff", version=1),
        overview={"old": old.name, "new": new.name},
        headline=f"old: {old.name}\nnew: {new.name}{verdict}",
        sections=[Section("differences", rows, FieldDifference._fields)],
    )


def _entry_row(entry: Entry) -> dict[str, object]:
    return {"id": entry.id, "name": entry.name, "source": str(entry.origins[0].location)}


def _change_row(change: Change) -> dict[str, object]:
    values = {field: {"old": old, "new": new} for field, old, new in change.values}
    return _entry_row(change.new) | {
        "old_id": change.old.id,
        "change": describe_change(change),
        "values": values,
    }
