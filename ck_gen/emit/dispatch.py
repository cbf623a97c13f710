"""A tuned table as a C++ function."""

from ck_gen.emit.render import render
from ck_gen.families.shared.xdl import BatchedGemm
from ck_gen.workload.support import MOST_BYTES, Support
from ck_gen.workload.tuned import TunedTable


def dispatch_header(table: TunedTable) -> str:
    instances: list[dict[str, object]] = []
    rows = []
    for section in table.sections:
        numbers = {entry.id: len(instances) + at for at, entry in enumerate(section.fallbacks)}
        rows += [(shape, numbers[id_]) for shape, id_ in section.rows]
        for entry in section.fallbacks:
            assert entry.typed is not None
            instances.append(
                {
                    "id": entry.id,
                    "section": section,
                    "support": Support(entry.typed, table.gpu),
                    "takes_batch": isinstance(entry.typed, BatchedGemm),
                }
            )
    rows.sort(key=lambda row: (row[0].n, row[0].k, row[0].batch))
    return render("library/dispatch.hpp", instances=instances, rows=rows, most_bytes=MOST_BYTES)
