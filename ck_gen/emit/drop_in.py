"""CK's own registration functions, each holding only the library's instances."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ck_gen.catalog.columns import identifier
from ck_gen.emit.cpp import checked
from ck_gen.emit.library_plan import LibraryPlan, Registration
from ck_gen.emit.render import render


def drop_in_sources(plan: LibraryPlan) -> dict[str, str]:
    """One for each of CK's interface headers, some of which clash with each other."""
    by_header = defaultdict(list)
    for function in plan.registrations or ():
        interfaces = [name for name in function.includes if "/device_" in name]
        by_header[identifier(Path(min(interfaces, default="other")).stem)].append(function)
    return {f"src/drop_in_{stem}.cpp": _source(plan, own) for stem, own in by_header.items()}


def _source(plan: LibraryPlan, functions: Sequence[Registration]) -> str:
    return render(
        "library/drop_in.cpp",
        plan=plan,
        headers=sorted({name for function in functions for name in function.includes}),
        functions=[
            (checked(name), checked(interface), [row for row in rows if row.id in plan.whole])
            for name, interface, _, rows in functions
        ],
    )
