"""A few instances that between them show everything that ck-gen offers."""

import itertools
import random

from ck_gen import ConvShape, GemmShape, rank
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.families import FAMILY_NAMES
from ck_gen.inductor.contents import choose_contents
from ck_gen.inductor.rows import POOLS


def compile_cost(entry):
    return kernel_cost(entry.typed)


def kernel_cost(kernel):
    """Grows with what one thread computes, and with the number of kernels."""
    is_classic = kernel.tuning().tile.loop != "v3"
    kernels = 1 if is_classic else {"v1": 2, "v2": 8, "v3": 2}.get(kernel.pipeline, 3)
    return kernels * kernel.m_per_block * kernel.n_per_block / kernel.block_size


def traits(entry):
    kernel, signature = entry.typed, entry.signature
    tuning, op = kernel.tuning(), signature.op
    # Each of the quantized GEMMs has pipelines of its own.
    loop = (
        entry.family if signature.b.scales or "preshuffled" in signature.dtype else tuning.tile.loop
    )
    return {
        entry.family,
        (op, signature.dtype),
        (op, signature.layout),
        (loop, kernel.pipeline, kernel.scheduler, kernel.takes_steps_in_pairs()),
        (loop, tuning.specialization, tuning.tile.merged_groups > 1),
        ("transposed", kernel.has_transposed_output()),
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


def runnable(catalog):
    return catalog.keep(lambda entry: entry.typed).runnable()


def of_library(catalog, at_least=0):
    """A cover of the catalog, filled up with small instances from each family in turn."""
    entries = runnable(catalog)
    chosen = cover(entries, traits)
    small = [entry for entry in entries if compile_cost(entry) <= 16 and entry not in chosen]
    random.Random(0).shuffle(small)
    by_family = [[entry for entry in small if entry.family == name] for name in FAMILY_NAMES]
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_family)))
    chosen += itertools.islice(in_turn, max(at_least - len(chosen), 0))
    return catalog.select(ids=[entry.id for entry in chosen])


def of_three_families(catalog):
    """Other families on each GPU, each with the instance that compiles soonest."""
    entries = sorted(runnable(catalog), key=lambda entry: (-compile_cost(entry), entry.id))
    soonest = {entry.family: entry.id for entry in entries}
    return catalog.select(ids=random.Random(catalog.gpu.name).sample(sorted(soonest.values()), 3))


def of_first_choices(catalog):
    """What a model gets. Large and unpadded tiles use instructions that the others don't."""
    large, f8 = (4096, 4096, 4096), f"f8_{catalog.gpu.fp8}"
    shapes = [
        GemmShape(*large, dtype="bf16", layout="rcr"),
        GemmShape(*large, dtype="bf16", layout="crr"),
        GemmShape(*large, dtype=f"{f8}/{f8}/bf16", layout="rrr"),
        GemmShape(16, 4096, 4096, dtype="bf16", layout="rcr"),
        ConvShape(n=32, c=256, k=256, image=(14, 14), filter=3, pad=1, dtype="f16"),
    ]
    rankings = rank(catalog, shapes, 1)
    return catalog.select(ids=[each.candidates[0].id for each in rankings if each.candidates])


def of_derived(arch):
    """The wheel's derived instances: each rule, in each family that it serves."""
    wheel = choose_contents(find_tree(None), [find_gpu(arch)], POOLS["default"], {}, derived=True)
    rules = {op.id: op.changes for op in wheel.ops if op.changes}

    def rule_traits(entry):
        return {(rule, entry.family) for rule in rules[entry.id]} | {entry.signature.dtype}

    chosen = cover(wheel.catalog.select(ids=rules), rule_traits)
    return wheel.catalog.select(ids=[entry.id for entry in chosen])


def of_other_gpu(catalog):
    """Each family, pipeline, type and matrix instruction once. The rest is alike on all GPUs."""

    def gpu_traits(entry):
        kernel, signature = entry.typed, entry.signature
        instruction = kernel.a_compute_dtype, kernel.m_per_xdl
        return {entry.family, kernel.pipeline, instruction, ("B", signature.b.dtype)}

    return catalog.select(ids=[entry.id for entry in cover(runnable(catalog), gpu_traits)])
