"""The rules for operations that have no family, on the parameters that many templates share."""

import math
from collections.abc import Iterator
from typing import Any

from ck_gen.catalog.columns import positions
from ck_gen.families.shared.rules import Violation, could_be
from ck_gen.model import Instance, Operation

# A parameter's name doesn't prove what a template does with it. For each of these, `make
# general-rules` has broken each rule in turn, and the compiler refused the instance.
CONFIRMED = frozenset({"DeviceGemmMultipleD_Xdl_CShuffle"})
_ORDERS = ("a_cluster_order", "a_access_order", "b_cluster_order", "b_access_order")
_FIELDS = (
    *("block_size", "m_per_block", "m_per_xdl", "m_xdl_per_wave", "a_cluster", "b_cluster"),
    *_ORDERS,
)


def hold_for(operation: Operation) -> bool:
    return operation.short_name in CONFIRMED and set(_FIELDS) <= positions(operation).keys()


def violations(instance: Instance) -> Iterator[Violation]:
    places = positions(instance.operation)
    value: dict[str, Any] = {field: instance.arguments[places[field]] for field in _FIELDS}

    per_wave = value["m_xdl_per_wave"] * value["m_per_xdl"]
    if per_wave < 1 or value["m_per_block"] % per_wave:
        yield Violation(
            "tile",
            f"m_per_block = {value['m_per_block']} is no multiple of m_xdl_per_wave * m_per_xdl = "
            f"{value['m_xdl_per_wave']} * {value['m_per_xdl']}",
        )
    for field in ("a_cluster", "b_cluster", *_ORDERS):
        numbers = value[field]
        if not isinstance(numbers, tuple) or not all(isinstance(n, int) for n in numbers):
            yield Violation("transfer", f"{field} must be a ck::Sequence")
        elif field in _ORDERS:
            if sorted(numbers) != list(range(len(numbers))):
                way_out = could_be(field, [tuple(range(len(numbers)))])
                yield Violation("order", f"{field} = {numbers} is no order of its axes{way_out}")
        elif (threads := math.prod(numbers)) > value["block_size"]:
            yield Violation(
                "transfer",
                f"{field} = {numbers} takes {threads} threads, but block_size is "
                f"{value['block_size']}",
            )
