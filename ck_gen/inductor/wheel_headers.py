"""The headers in which the wheel differs from the CK tree."""

from collections.abc import Sequence

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches.for_inductor import NAMESPACE, patched_headers
from ck_gen.emit.patches.patch import why_not_applicable
from ck_gen.emit.safeguards import guard_headers
from ck_gen.inductor.targets import TARGETS, Target


def why_unusable(tree: CkTree, target: Target) -> str | None:
    """Without its patches, a template could compute wrongly, so its ops must be left out."""
    if not tree.header(target.header):
        return f"this CK has no {target.template}"
    return why_not_applicable(target.patches, tree)


def changed_headers(tree: CkTree, gpus: Sequence[Gpu]) -> dict[str, bytes]:
    """By their paths in `include`."""
    targets = TARGETS.values()
    groups = [group for target in targets for group in (target.patches, target.wmma_patches)]
    operations = [
        name for target in targets for name in (target.header, target.wmma_header) if name
    ]
    guards = {
        f"{NAMESPACE}/{name}": text.encode() for name, text in guard_headers(NAMESPACE).items()
    }
    return guards | patched_headers(tree, gpus, groups, operations)
