"""Keep accesses of LDS on their side of each barrier, in the pipelines with scheduling hints.

The scheduler of clang 19 orders an access and a barrier only through whatever has side effects
between them. If that is one of the hints, it drops the order. Hints come to stand there when it
schedules a loop a second time, as it does one that is short of registers.
"""

from collections.abc import Iterable

from ck_gen.ck.tree import CkTree
from ck_gen.emit.render import render
from ck_gen.io.includes import Include, SearchPath

_HINT = b"__builtin_amdgcn_sched_group_barrier"
_BARRIER = b"block_sync_lds()"


def hinted_pipelines(tree: CkTree, headers: Iterable[str]) -> list[str]:
    """Those that these headers bring in, by their paths in `include`."""
    search = SearchPath([f"-I{tree.root}/include"])
    return sorted(
        file.removeprefix(f"{tree.root}/include/")
        for file, text in search.reachable(map(Include, headers)).items()
        if "/blockwise_gemm_pipeline_" in file and _HINT in text and _BARRIER in text
    )


def ordered_pipelines(tree: CkTree, header: str) -> str | None:
    """To be included before an operation's header. None if that has no such pipeline."""
    includes = [f'#include "{pipeline}"' for pipeline in hinted_pipelines(tree, [header])]
    return with_ordered_barriers("\n".join(includes)) if includes else None


def with_ordered_barriers(text: str) -> str:
    """C++ in which each barrier of this text, and of what it includes first, keeps its order."""
    return render("patches/ordered_barriers.hpp", text=text)
