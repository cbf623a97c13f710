"""Derive each instance of a catalog again from its outline, and compare the two."""

from collections import Counter, defaultdict

import ck_gen
from ck_gen.derivation.request import TILE_FIELDS, NoInstanceError, layout_fields, signature_fields

_OUTLINE = (*TILE_FIELDS, "block_size", "pipeline", "scheduler", "padding", "specialization")
_VECTORS = ("a_vector", "b_vector", "c_vector")


def derived_again(kernel, arch):
    """From its signature, tile, block size and pipeline.

    It also gets the padding and the specialization, which say what problems it is for.
    """
    signature, given = kernel.signature(), kernel.keywords()
    fields = layout_fields(signature.layout, signature.op) | signature_fields(signature)
    fields |= {name: given[name] for name in (*_OUTLINE, "c_op") if name in given}
    try:
        return ck_gen.derive(family=type(kernel), arch=arch, **fields)
    except NoInstanceError:
        return None


def scores(catalog):
    """By family: its rows, those derived, those with no narrower vector, and the very same."""
    gpu, counts = catalog.gpu, defaultdict(Counter)
    for entry in catalog.keep(lambda entry: entry.typed).runnable():
        row, own = entry.typed, counts[entry.family]
        own["rows"] += 1
        new = derived_again(row, gpu.name)
        if new and new.signature() == row.signature() and not new.requirements(gpu).fault:
            own["valid"] += 1
            own["no narrower"] += all(getattr(new, v) >= getattr(row, v) for v in _VECTORS)
            own["same"] += new.as_compiled(gpu) == row.as_compiled(gpu)
    return counts
