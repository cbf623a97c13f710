"""Instances that between them show what the families for gradients offer."""

import ck_gen
from tools.support.paths import GRADIENT_FAMILIES
from tools.support.sample import compile_cost, cover, runnable

FOLDERS = (
    *(f"grouped_conv{n}d_bwd_data" for n in (2, 3)),
    *(f"grouped_conv3d_bwd_data_{epilogue}" for epilogue in ("bilinear", "scale")),
    *(f"grouped_conv{n}d_bwd_weight" for n in (1, 2, 3, "n")),
)
SMALL_IDS = {"conv_bwd_data": "905f0e584ee0", "conv_bwd_weight": "355381eaf9c9"}
"""For each op, one of CK's in f16 and NHWC that compiles soon."""
_MOST_COMPILE_COST = 64
# For each family, a tile and a signature of which CK's library has no instance.
_DERIVED = {
    "conv_bwd_data": ("32x96x32", "bf16+bias", "NHWC"),
    "classic_conv_bwd_weight": ("96x32x16", "f32", "NHWC"),
    "v3_conv_bwd_weight": ("32x64x32", "bf16", "NDHWC"),
    "two_stage_conv_bwd_weight": ("48x32x32", "f16", "NHWC"),
    "explicit_conv_bwd_weight": ("32x48x64", "bf16", "NHWC"),
}


def _traits(entry):
    kernel, signature = entry.typed, entry.signature
    tile, of_input = kernel.tuning().tile, kernel.named_layouts()[0]
    order = "first" if kernel.is_channels_first() else "groups" if of_input[0] == "G" else "last"
    return {
        (signature.op, signature.dtype.partition("+")[0]),
        signature.epilogue.name,
        (signature.op, signature.layout),
        *((entry.family, own) for own in (order, kernel.pipeline, kernel.is_pointwise)),
        (entry.family, "3D", kernel.spatial_dims == 3),
        (entry.family, "merges", tile.merged_groups > 1),
        (
            entry.family,
            "has a second stage",
            getattr(kernel.kernel_limits(), "has_workspace", False),
        ),
        (entry.family, "odd vector", kernel.b_vector % 2 == 1),
        ("transposed", kernel.has_transposed_output()),
    }


def of_library(arch):
    library = runnable(ck_gen.load(folders=FOLDERS, arch=arch).select(family=GRADIENT_FAMILIES))
    small = [entry for entry in library if compile_cost(entry) <= _MOST_COMPILE_COST]
    return library.select(ids=[entry.id for entry in cover(small, _traits)])


def derived(arch):
    kernels = [
        ck_gen.derive(family=family, tile=tile, dtype=dtype, layout=layout, arch=arch)
        for family, (tile, dtype, layout) in _DERIVED.items()
    ]
    return ck_gen.load(*kernels, arch=arch)
