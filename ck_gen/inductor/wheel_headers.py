"""The headers in which the wheel differs from the CK tree."""

import logging
from collections.abc import Iterable, Sequence

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit.patches import for_inductor
from ck_gen.emit.patches.barriers import hinted_pipelines, with_ordered_barriers
from ck_gen.emit.patches.patch import Patch
from ck_gen.emit.render import render
from ck_gen.emit.safeguards import guard_headers
from ck_gen.emit.savings import DEVICE_BASE, SEQUENCE, only_wave_size, takes_quick_sequences
from ck_gen.inductor.targets import TARGETS, Target
from ck_gen.io.files import read_bytes

log = logging.getLogger(__name__)


def why_unusable(tree: CkTree, target: Target) -> str | None:
    """Without its patches, a template could compute wrongly, so its ops must be left out."""
    if not tree.header(target.header):
        return f"this CK has no {target.template}"
    return why_unpatched(tree, target.patches)


def why_unpatched(tree: CkTree, patches: Iterable[Patch]) -> str | None:
    for patch in patches:
        if patch.applied_in(tree) is None:
            return f"ck-gen can't {patch.purpose} in this CK's {patch.header}"
    return None


def changed_headers(tree: CkTree, gpus: Sequence[Gpu]) -> dict[str, bytes]:
    """By their paths in `include`."""
    folder = for_inductor.NAMESPACE
    headers = {f"{folder}/{name}": text.encode() for name, text in guard_headers(folder).items()}

    def current(header: str) -> bytes:
        return headers.get(header) or read_bytes(tree.root / "include" / header)

    bilinear = for_inductor.MENDED_BILINEAR
    if tree.header(bilinear.header) and (reason := why_unpatched(tree, [bilinear])):
        log.warning("%s; check the result of a bf16 addmm", reason)
    groups: list[Sequence[Patch]] = [[bilinear]]
    groups += [each for t in TARGETS.values() for each in (t.patches, t.wmma_patches)]
    for patch in (patch for each in groups if not why_unpatched(tree, each) for patch in each):
        headers[patch.header] = patch.applied_to(current(patch.header)) or current(patch.header)
    rendered = [header for t in TARGETS.values() for header in (t.header, t.wmma_header) if header]
    for header in hinted_pipelines(tree, rendered):
        headers[header] = with_ordered_barriers(current(header).decode()).encode()
    if wave_size := only_wave_size(tree, gpus):
        headers[DEVICE_BASE] = current(DEVICE_BASE) + _added("one_wave_size", wave_size=wave_size)
    if takes_quick_sequences(tree):
        headers[SEQUENCE] = current(SEQUENCE) + _added("quick_sequences")
    return headers


def _added(template: str, **context: object) -> bytes:
    return f"\n// Added by ck-gen.\n{render(template, **context)}".encode()
