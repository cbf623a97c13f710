"""Mend the races in CK's two preshuffled v3 pipelines.

A mended pipeline is a copy of CK's in a namespace of its own. The template and its kernels get
other names, so that a program that also links CK's own library never runs those instead.
"""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches.patch import Patch
from ck_gen.emit.render import render

_PIPELINES = "ck/tensor_operation/gpu/block/blockwise_gemm_pipeline_xdlops"
# The original is included too, and brings in all of this.
_BEFORE_THE_CLASS = re.compile(r"#pragma once.*?namespace ck \{", re.DOTALL)


class Race(NamedTuple):
    patch: Patch
    pipeline: str
    """The class that the header defines."""
    cause: str

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.patch.header).name


_RACES = {
    ("gemm_preshuffled", "v3"): Race(
        Patch(
            f"{_PIPELINES}_b_preshuffle_v3.hpp",
            rb"(?m)^( *)HotLoopScheduler\(\);(?!\s*__builtin_amdgcn_sched_barrier\(0\))",
            rb"\g<0>\n\1__builtin_amdgcn_sched_barrier(0);",
            "put a scheduling barrier after each group of hints",
        ),
        pipeline="BlockwiseGemmXdlops_pipeline_bpreshuffle_v3",
        cause="its scheduling hints let the compiler move reads of LDS past the next barrier",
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
    ),
}


def race_of(entry: Entry) -> Race | None:
    return _RACES.get((entry.kind, getattr(entry.typed, "pipeline", "")))


def mended_header(entry: Entry, tree: CkTree) -> str | None:
    """To be included before the instance's own header. None if the tree lacks the faulty lines."""
    race = race_of(entry)
    if not race or not entry.typed or not (text := race.patch.applied_in(tree)):
        return None
    kernels = [name.function for name in entry.typed.kernel_names()]
    return render(
        "guard/mended.hpp",
        race=race,
        renamed=[entry.typed.template, *kernels, *(f"{k}_2lds" for k in kernels)],
        text=_BEFORE_THE_CLASS.sub("namespace ck::mended {", text.decode(), count=1),
    )
