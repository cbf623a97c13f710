"""A few instances that between them show everything that ck-gen offers."""

import random

from ck_gen.catalog.purpose import purpose
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.inductor.contents import choose_contents
from ck_gen.inductor.rows import POOLS


def compile_cost(entry):
    """Grows with what one thread computes, and with the number of kernels."""
    kernel = entry.typed
    kernels = {"v1": 2, "v2": 8, "v3": 2}.get(kernel.pipeline, 3)
    return kernels * kernel.m_per_block * kernel.n_per_block / kernel.block_size


def traits(entry):
    kernel, use = entry.typed, purpose(entry)
    return {
        (entry.family, use.dtype),
        (entry.family, use.layout),
        (entry.family, kernel.pipeline, kernel.scheduler),
        (entry.family, kernel.tuning().specialization),
        ("padding", kernel.padding),
        ("instruction", kernel.a_compute_dtype, kernel.m_per_xdl),
    }


def cover(entries, traits_of):
    """Entries that have every trait among them, chosen to compile soon."""
    shown = {entry: traits_of(entry) for entry in sorted(entries, key=lambda entry: entry.id)}
    missing = set().union(*shown.values())
    chosen = []
    while missing:
        best = max(
            shown, key=lambda entry: len(shown[entry] & missing) / (64 + compile_cost(entry))
        )
        missing -= shown[best]
        chosen.append(best)
    return chosen


def of_library(catalog, at_least=0):
    """A cover of the catalog, filled up with a seeded choice of small instances."""
    runnable = catalog.keep(
        lambda entry: entry.typed and not entry.typed.requirements(catalog.gpu).fault
    )
    chosen = cover(runnable, traits)
    others = [entry for entry in runnable if compile_cost(entry) <= 32 and entry not in chosen]
    chosen += random.Random(0).sample(others, max(at_least - len(chosen), 0))
    return catalog.select(ids=[entry.id for entry in chosen])


def of_derived(arch):
    """The wheel's derived instances: each rule, in each family and type that it serves."""
    wheel = choose_contents(find_tree(None), [find_gpu(arch)], POOLS["default"], {}, derived=True)
    rules = {op.id: op.rules for op in wheel.ops if op.rules}

    def rule_traits(entry):
        use = purpose(entry)
        return {
            (rule, entry.family, x) for rule in rules[entry.id] for x in (use.dtype, use.layout)
        }

    chosen = cover(wheel.catalog.select(ids=rules), rule_traits)
    return wheel.catalog.select(ids=[entry.id for entry in chosen])


def of_other_gpu(catalog):
    """Each type and matrix instruction once, since the rest doesn't depend on the GPU."""

    def gpu_traits(entry):
        kernel = entry.typed
        return {entry.family, kernel.pipeline, (kernel.a_compute_dtype, kernel.m_per_xdl)}

    runnable = catalog.keep(
        lambda entry: entry.typed and not entry.typed.requirements(catalog.gpu).fault
    )
    return catalog.select(ids=[entry.id for entry in cover(runnable, gpu_traits)])
