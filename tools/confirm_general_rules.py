"""`make general-rules`: break each general rule in operations that have no family, and compile.

With no arguments it takes the confirmed operations. To confirm others, name them:
`OPERATIONS="DeviceGemmXdl ..."`.
"""

import sys

import attrs

import ck_gen
from ck_gen.catalog import general_rules
from ck_gen.catalog.catalog import collect
from ck_gen.catalog.columns import column, positions
from ck_gen.model import Found
from tools.support.toolchain import HIPCC


def broken_forms(instance):
    """One for each rule. A and B pass through the same code, so they take turns."""
    places = positions(instance.operation)
    value = {field: instance.arguments[place] for field, place in places.items()}
    tiles_along_m = value["m_per_block"] // value["m_per_xdl"]
    *outer, rows, k1 = value["a_cluster"]
    for field, new in (
        ("m_xdl_per_wave", tiles_along_m + 1),
        ("a_cluster", (*outer, 2 * rows, k1)),
        ("b_access_order", (*value["b_access_order"][:-1], value["b_access_order"][0])),
    ):
        arguments = list(instance.arguments)
        arguments[places[field]] = new
        yield attrs.evolve(instance, arguments=tuple(arguments))


def main(names):
    library = ck_gen.load(all_folders=True).keep(lambda entry: not entry.family)
    all_hold = True
    for name in names or sorted(general_rules.CONFIRMED):
        entries = library.select(f"operation={name}")
        refused = [entry.id for entry in entries if any(general_rules.violations(entry.instance))]
        # A wide tile leaves room for the doubled cluster, so that only the block is too small.
        base = max(entries, key=lambda entry: int(column(entry.instance, "m_per_block")))
        found = [Found(instance, base.origins[0]) for instance in broken_forms(base.instance)]
        assert all(any(general_rules.violations(each.instance)) for each in found)
        catalog = collect(found, library.gpu, library.context)
        report = ck_gen.compile_instances(catalog, device_only=True, compiler=HIPCC)
        statuses = [result.status for result in report.results]
        holds = not refused and set(statuses) <= {"failed", "empty"}
        all_hold &= holds
        verdict = "confirmed" if holds else "NOT CONFIRMED"
        print(f"{name}: {verdict}: {', '.join(statuses)}; refused of CK's: {refused}", flush=True)
    return not all_hold


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
