"""A tuned table as a C++ function."""

from ck_gen.emit.render import render
from ck_gen.emit.savings import Savings
from ck_gen.families.shared.requirements import MOST_BYTES
from ck_gen.workload.tuned import TunedTable


def dispatch_header(table: TunedTable, savings: Savings) -> str:
    instances = [(section, each) for section in table.sections for each in section.instances]
    places = {instance.id: place for place, (_, instance) in enumerate(instances)}
    rows = [
        (shape, places[instance.id])
        for section in table.sections
        for shape, instance in section.rows
    ]
    rows.sort(key=lambda row: (row[0].n, row[0].k, row[0].batch))
    return render(
        "library/dispatch.hpp",
        instances=instances,
        rows=rows,
        most_bytes=MOST_BYTES,
        is_whole=savings.is_whole,
    )
