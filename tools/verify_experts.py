"""`make verify-experts`: run experts, grouped GEMMs and MX GEMMs on the emulator.

`PARTS="examples reports"` runs only those of examples, reports, library and derived.
"""

import random
import re
import sys
import tempfile
from pathlib import Path

import ck_gen
from ck_gen import GroupedGemmShape, MoeShape
from tools.support.sample import compile_cost

EXAMPLES = {
    "gfx942": [
        "15_grouped_gemm/grouped_gemm_multiple_d_xdl_fp16",
        *(
            f"65_gemm_multiply_multiply/moe_gemm{stage}_xdl_fp8{scales}"
            for stage in (1, 2)
            for scales in ("", "_blockscale")
        ),
    ],
    "gfx950": [
        f"67_gemm_microscaling/gemm_mx_{types}"
        for types in ("fp4", "fp4_bpreshuffle", "fp6", "bf6", "fp8", "bf8")
    ],
}
# The layers of public reports, by the issue that has each.
REPORTS = {
    "aiter 614": MoeShape(32, 6144, 256, 8, 2, dtype="f8/i4/bf16+rowwise"),
    "aiter 915": MoeShape(32768, 4096, 192, 128, 8, dtype="bf16"),
    "aiter 1167": MoeShape(1, 2048, 1600, 96, 8, dtype="f8/f8/bf16+rowwise"),
    "aiter 1416": MoeShape(64, 4096, 192, 128, 8, dtype="f8/f8/bf16+rowwise"),
    "aiter 2191": MoeShape(64, 3072, 384, 256, 8, dtype="f4/f4/bf16+mx"),
    "vllm 35893": MoeShape(8, 3072, 384, 256, 8, dtype="f4/f4/bf16+mx"),
    "vllm 38166": MoeShape(64, 2048, 704, 60, 4, dtype="f4/f4/bf16+mx"),
    "vllm 38833": MoeShape(64, 2816, 704, 128, 8, dtype="bf16+geglu"),
}
EXPERT_TYPES = (
    *("bf16", "f16+geglu+doweight_stage1", "f8/f8/bf16+rowwise", "f8/f8/f16+tensorwise"),
    *("i8/i8/bf16+rowwise", "f8/f8/bf16+scale1x128x128"),
)
_EPILOGUE = re.compile(r"^struct MulABScale\w*\s*\{.*?^\};", re.DOTALL | re.MULTILINE)


def with_epilogue_in_a_header(example, folder):
    """An instance's source can include a header, but not an example's program."""
    text = example.read_text().replace("MulABScale", f"MulABScale_{example.stem}")  # each has one
    if not (epilogues := list(_EPILOGUE.finditer(text))):
        return example
    start, end = text.index("#include"), epilogues[-1].end()
    header, program = folder / f"{example.stem}.hpp", folder / example.name
    header.write_text(f"#pragma once\n{text[start:end]}\n")
    program.write_text(f'#include "{header.name}"\n{text[end:]}')
    return program


def examples(folder):
    for arch, names in EXAMPLES.items():
        files = [ck_gen.fetch() / f"example/{name}.cpp" for name in names]
        yield ck_gen.load(*(with_epilogue_in_a_header(f, folder) for f in files), arch=arch)


def reports(_):
    """Each first choice also runs the K of its layer."""
    catalog = ck_gen.load(shapes=REPORTS.values())
    for name, ranked in zip(REPORTS, ck_gen.rank(catalog, REPORTS.values(), 1), strict=True):
        tiles = ("x".join(map(str, e.typed.tile_sizes().values())) for e in ranked.candidates)
        print(f"{name}: {ranked.why_none or ' and '.join(tiles)}", flush=True)
    yield ck_gen.for_shapes(catalog, REPORTS.values(), 1, allow_unserved=True)


def sample(catalog, count, most_cost=24):
    """Small ones, as many of each signature and pipeline as of any other."""
    rng, groups = random.Random(0), {}
    for entry in rng.sample(catalog.runnable().entries, len(catalog.runnable())):
        if compile_cost(entry) <= most_cost:
            groups.setdefault((entry.signature, entry.typed.pipeline), entry.id)
    return catalog.select(ids=rng.sample(list(groups.values()), min(count, len(groups))))


def library(_):
    yield sample(ck_gen.load(folders="grouped_gemm_tile_loop"), 6, most_cost=64)
    yield sample(ck_gen.load(folders="gemm_mx", arch="gfx950"), 8, most_cost=64)


def derived(_):
    layers = [MoeShape(64, 512, 512, 8, 2, dtype=dtype) for dtype in EXPERT_TYPES]
    for arch in ("gfx942", "gfx950"):
        yield sample(ck_gen.load(arch=arch, shapes=layers).select("family=moe*"), 12)
    groups = [GroupedGemmShape(999, 256, 256, 8, axis, dtype="bf16") for axis in "MK"]
    for arch in ("gfx90a", "gfx1201"):
        yield sample(ck_gen.load(arch=arch, shapes=groups).select(family="grouped_gemm"), 2)


def main(*chosen):
    are_right = []
    with tempfile.TemporaryDirectory() as scratch:
        for part in (examples, reports, library, derived):
            for catalog in part(Path(scratch)) if part.__name__ in chosen or not chosen else ():
                report = ck_gen.verify(catalog)
                for result in report.results:
                    print(
                        f"{report.arch} {result.name}: {result.status} {result.cause}", flush=True
                    )
                are_right.append(report.ok)
    return not all(are_right)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
