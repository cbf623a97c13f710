"""Mend the races in CK's preshuffled v3 pipelines, and in its grouped GEMM.

A mended pipeline is a copy of CK's in a namespace of its own. The template and its kernels get
other names, so that a program that also links CK's own library never runs those instead.
"""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.names import PIPELINES
from ck_gen.ck.tree import CkTree, find_tree
from ck_gen.emit.patches.barriers import with_ordered_barriers
from ck_gen.emit.patches.patch import Patch
from ck_gen.emit.render import render
from ck_gen.families.shared.tiled import Tiled
from ck_gen.io.files import read_bytes

_PIPELINES = "ck/tensor_operation/gpu/block/blockwise_gemm_pipeline_xdlops"
# The original is included too, and brings in all of this.
_BEFORE_THE_CLASS = re.compile(r"#pragma once.*?namespace ck \{", re.DOTALL)


class Race(NamedTuple):
    patch: Patch
    pipeline: str
    """The class that the header defines. Empty if it is the operation's own header."""
    cause: str
    mended_form: bytes
    """Finds the lines in a tree that has mended the race itself."""
    label: str = "_mended"
    """What the names of its sources have. No two races of one template share it."""

    @property
    def file_name(self) -> str:
        """An operation's own name is taken by the header that orders its pipelines' barriers."""
        return ("" if self.pipeline else "copy_of_") + PurePosixPath(self.patch.header).name


def _after_hints(variant: str) -> Race:
    return Race(
        Patch(
            f"{_PIPELINES}_b_preshuffle_{variant}.hpp",
            rb"(?m)^( *)HotLoopScheduler\(\);(?!\s*__builtin_amdgcn_sched_barrier\(0\))",
            rb"\g<0>\n\1__builtin_amdgcn_sched_barrier(0);",
            "put a scheduling barrier after each group of hints",
        ),
        pipeline=f"BlockwiseGemmXdlops_pipeline_bpreshuffle_{variant}",
        cause="its scheduling hints let the compiler move reads of LDS past the next barrier",
        mended_form=rb"HotLoopScheduler\(\);\s*__builtin_amdgcn_sched_barrier\(0\)",
    )


_BETWEEN_TILES = Race(
    Patch(
        "ck/tensor_operation/gpu/device/impl/"
        "device_grouped_gemm_multiple_d_xdl_cshuffle_tile_loop.hpp",
        rb"(?m)^( *)tile_id \+= get_grid_size\(\);",
        rb"\1block_sync_lds();\n\g<0>",
        "put a barrier between a block's tiles",
    ),
    pipeline="",
    cause="a wave writes the next tile to LDS while another still reads the last one's results",
    mended_form=rb"block_sync_lds\(\);\s*tile_id \+=",
)
RACES = {
    **{("grouped_gemm", pipeline): _BETWEEN_TILES for pipeline in PIPELINES.names},
    ("gemm_preshuffled", "v3"): _after_hints("v3"),
    ("moe_gemm", "v3"): _after_hints("v3"),
    ("moe_gemm", "v3_stage1"): _after_hints("gufusion_v3")._replace(label="_mended_stage1"),
    ("gemm_mx", "v3_preshuffled"): Race(
        Patch(
            f"{_PIPELINES}_v3_mx_bpreshuffle.hpp",
            rb"(constexpr auto async_vmcnt =)\s*num_buffer_load[^;]*",
            rb"\1 0",
            "wait for all loads there",
        ),
        pipeline="BlockwiseGemmXdlops_pipeline_v3_mx_bprehuffle",
        cause="it waits for A by counting the loads after it, which the compiler may move",
        mended_form=rb"async_vmcnt =\s*0",
    ),
    ("gemm_block_scale_preshuffled", "v3"): Race(
        Patch(
            f"{_PIPELINES}_blockscale_b_preshuffle_v3.hpp",
            rb"(?://.*\n\s*)*(if constexpr\(m0.value == \(MRepeat - LocalPrefetchStages) - 1"
            rb"(\)\)\s*\{\s*block_sync_lds)",
            rb"\1\2",
            "move the barrier to after the last of those reads",
        ),
        pipeline="BlockwiseGemmXdlops_pipeline_blockscale_bpreshuffle_v3",
        cause="its loop reads an LDS buffer after the barrier that frees it for the next writes",
        # The loop then has the same barrier as its tail.
        mended_form=rb"(?s)(MRepeat - LocalPrefetchStages\)\)\s*\{\s*block_sync_lds.*?){2}",
    ),
}


def race_of(entry: Entry) -> Race | None:
    if entry.kind not in {family for family, _ in RACES}:  # `typed` is slow for a whole library
        return None
    kernel = entry.typed
    return RACES.get((entry.kind, kernel.pipeline_form())) if isinstance(kernel, Tiled) else None


def why_unmendable(entry: Entry, tree: CkTree) -> str | None:
    """None unless its pipeline has a known race, in a tree whose text ck-gen doesn't know."""
    race = race_of(entry)
    if not race or race.patch.applied_in(tree):
        return None
    file = tree.header(race.patch.header)
    if file and re.search(race.mended_form, read_bytes(file)):
        return None
    return f"its pipeline has a known race, and ck-gen can't {race.patch.purpose} in this CK"


def mended_header(entry: Entry, tree: CkTree) -> str | None:
    """To be included before the instance's own header. None if the tree lacks the faulty lines."""
    race = race_of(entry)
    if not race or not entry.typed or not (text := race.patch.applied_in(tree)):
        return None
    namespace = "ck::mended" if race.pipeline else "ck"
    copy = _BEFORE_THE_CLASS.sub(f"namespace {namespace} {{", text.decode(), count=1)
    kernels = [name.function for name in entry.typed.kernel_names()]
    return render(
        "patches/mended.hpp",
        race=race,
        renamed=[entry.typed.template, *kernels, *(f"{k}_2lds" for k in kernels)],
        text=with_ordered_barriers(copy),
    )


def unmendable(catalog: Catalog) -> dict[str, str]:
    """By id, the instances whose race can't be mended in the catalog's tree."""
    if not (racing := [entry for entry in catalog if race_of(entry)]):
        return {}
    tree = find_tree(catalog.context.tree)
    return {entry.id: cause for entry in racing if (cause := why_unmendable(entry, tree))}
