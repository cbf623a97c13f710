"""What `diff` prints."""

from ck_gen.catalog.entry import Entry
from ck_gen.catalog.purpose import Purpose
from ck_gen.compare.difference import Change, Difference
from ck_gen.compare.patterns import ChangePattern, describe_change, patterns
from ck_gen.io.formats import Format
from ck_gen.report.document import Document, Section


def document(difference: Difference) -> Document:
    kinds = ("kept", "added", "removed", "changed")
    counts = {kind: len(getattr(difference, kind)) for kind in kinds}
    parameters = ("operation", "parameter", "change")
    return Document(
        Format("ck-gen-diff", version=1),
        counts,
        ", ".join(f"{count:,} {kind}" for kind, count in counts.items()),
        [
            Section("patterns", [p._asdict() for p in patterns(difference)], ChangePattern._fields),
            Section("parameters", [p._asdict() for p in difference.parameters], parameters),
            Section("no_instance_left", [p._asdict() for p in difference.lost], Purpose._fields),
            Section("added", list(map(_row, difference.added)), ("name", "source"), is_detail=True),
            Section(
                "removed", list(map(_row, difference.removed)), ("name", "source"), is_detail=True
            ),
            Section(
                "changed",
                list(map(_changed, difference.changed)),
                ("old_id", "name", "change"),
                is_detail=True,
            ),
        ],
    )


def _row(entry: Entry) -> dict[str, object]:
    return {"id": entry.id, "name": entry.name, "source": str(entry.origins[0].location)}


def _changed(change: Change) -> dict[str, object]:
    values = {field: {"old": old, "new": new} for field, old, new in change.values}
    return _row(change.new) | {
        "old_id": change.old.id,
        "change": describe_change(change),
        "values": values,
    }
