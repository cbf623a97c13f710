"""What `list` and `show` print."""

import itertools
from collections import Counter, defaultdict

from ck_gen.catalog import manifest
from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import HEADINGS, abbreviated, column, parameters_by_field
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import find_gpu
from ck_gen.errors import UsageError
from ck_gen.model import Instance
from ck_gen.report.tabulate import csv_table, text_table
from ck_gen.spelling import spell, spell_instance

_TABLE = ("dtype", "layout", "tile", "block_size", "pipeline", "padding", "specialization")
_GEMM_LAYOUTS = {"rrr", "rcr", "crr", "ccr"}


def listing(catalog: Catalog, format: str = "table", *, width: int | None = None) -> str:
    """A catalog as `table`, `summary`, `json`, `csv` or `cpp`. Tables fit into `width`."""
    match format:
        case "table":
            return _tables(catalog, width)
        case "summary":
            return _summary(catalog, width)
        case "json":
            return manifest.dumps(catalog)
        case "csv":
            return _csv(catalog)
        case "cpp":
            return "".join(f"{spell_instance(entry.instance)}\n" for entry in catalog)
    raise UsageError(f"unknown format '{format}'; choose from table, summary, json, csv, cpp")


def _title(entry: Entry) -> str:
    name = entry.instance.operation.short_name
    title = f"{entry.family} ({name})" if entry.family else name
    return f"{title}, derived" if entry.is_derived else title


def _tables(catalog: Catalog, width: int | None) -> str:
    header = ["id", *(HEADINGS.get(field, field) for field in _TABLE)]
    return "\n".join(
        f"{title}\n" + text_table(header, map(_table_row, entries), width)
        for title, entries in itertools.groupby(sorted(catalog, key=_title), _title)
    )


def _table_row(entry: Entry) -> list[str]:
    cells = {field: abbreviated(entry.instance, field) for field in _TABLE}
    cells["pipeline"] = f"{cells['pipeline']} {abbreviated(entry.instance, 'scheduler')}".strip()
    return [entry.id, *cells.values()]


def _summary(catalog: Catalog, width: int | None) -> str:
    groups: defaultdict[tuple[str, str], list[Instance]] = defaultdict(list)
    for entry in catalog:
        for place in {origin.folder or origin.location.file for origin in entry.origins}:
            groups[place, entry.instance.operation.short_name].append(entry.instance)
    return "\n".join(
        f"{place}: {operation}\n{_coverage(groups[place, operation], width)}"
        for place, operation in sorted(groups)
    )


def _coverage(instances: list[Instance], width: int | None) -> str:
    """Counts by data type and layout, with a dash for each gap."""
    counts = Counter(
        (column(instance, "dtype") or "any", column(instance, "layout") or "any")
        for instance in instances
    )
    layouts = {layout for _, layout in counts}
    if layouts & _GEMM_LAYOUTS:
        layouts |= _GEMM_LAYOUTS
    across = sorted(layouts)
    rows = [
        [dtype, *(counts[dtype, layout] or "-" for layout in across)]
        for dtype in sorted({dtype for dtype, _ in counts})
    ]
    return text_table(["dtype", *across], rows, width)


def _csv(catalog: Catalog) -> str:
    fields = parameters_by_field()
    rows = (
        [
            *(entry.id, entry.name, entry.family or "", entry.instance.operation.short_name),
            *(column(entry.instance, field) for field in fields),
            *entry.origins[0].location,
        ]
        for entry in catalog
    )
    return csv_table(["id", "name", "family", "operation", *fields, "file", "line"], rows)


def describe(entry: Entry, arch: str | None = None) -> str:
    """One instance: each parameter, which are at their defaults, and where it came from."""
    operation = entry.instance.operation
    facts = [("id", entry.id), ("name", entry.name), ("operation", _title(entry))]
    facts.append(("header", operation.header))
    if arch and (printed := entry.type_string(find_gpu(arch))):
        facts.append(("type string", str(printed)))
    for origin in entry.origins:
        facts.append(("written at", str(origin.location)))
        if origin.registered_at.file:
            facts.append(("registered at", str(origin.registered_at)))
    fields = entry.typed.plain_field_names() if entry.typed else {}
    first_default = len(operation.parameters) - entry.origins[0].defaulted
    rows = []
    for index, (name, value) in enumerate(entry.values.items()):
        remark = "  (default)" if index >= first_default else ""
        rows.append((name, fields.get(name, ""), spell(value) + remark))
    table = text_table(("parameter", "field", "value"), rows)
    return "".join(f"{label:14}{text}\n" for label, text in facts) + "\n" + table
