"""Read Composable Kernel instances, choose among them, and emit them. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from ck_gen.catalog.catalog import Catalog as Catalog
    from ck_gen.catalog.checks import check as check
    from ck_gen.catalog.entry import Entry as Entry
    from ck_gen.ck.download import fetch as fetch
    from ck_gen.commands.tune import tune as tune
    from ck_gen.compare.difference import diff as diff
    from ck_gen.compile.build import compile_instances as compile_instances
    from ck_gen.compile.results import CompileReport as CompileReport
    from ck_gen.emit.driver import reproducer as reproducer
    from ck_gen.emit.library import generate as generate
    from ck_gen.errors import CkGenError as CkGenError
    from ck_gen.families.batched_gemm import BatchedGemm as BatchedGemm
    from ck_gen.families.classic_conv_fwd import ClassicConvFwd as ClassicConvFwd
    from ck_gen.families.classic_gemm import ClassicGemm as ClassicGemm
    from ck_gen.families.gemm_block_scale import GemmBlockScale as GemmBlockScale
    from ck_gen.families.gemm_block_scale_preshuffled import (
        GemmBlockScalePreshuffled as GemmBlockScalePreshuffled,
    )
    from ck_gen.families.gemm_multi_d import GemmMultiD as GemmMultiD
    from ck_gen.families.gemm_preshuffled import GemmPreshuffled as GemmPreshuffled
    from ck_gen.families.grouped_conv_fwd import GroupedConvFwd as GroupedConvFwd
    from ck_gen.families.large_conv_fwd import LargeConvFwd as LargeConvFwd
    from ck_gen.families.shared.shapes import ConvShape as ConvShape
    from ck_gen.families.shared.shapes import GemmShape as GemmShape
    from ck_gen.families.universal_gemm import UniversalGemm as UniversalGemm
    from ck_gen.families.wmma_conv_fwd import WmmaConvFwd as WmmaConvFwd
    from ck_gen.families.wmma_gemm import WmmaGemm as WmmaGemm
    from ck_gen.families.wmma_gemm_multi_d import WmmaGemmMultiD as WmmaGemmMultiD
    from ck_gen.inductor.wheel import build_inductor_wheel as build_inductor_wheel
    from ck_gen.loading.loader import load as load
    from ck_gen.report.listing import describe as describe
    from ck_gen.report.listing import listing as listing
    from ck_gen.report.shape_tables import shapes_csv as shapes_csv
    from ck_gen.report.shape_tables import tuned_csv as tuned_csv
    from ck_gen.run.verification import verify as verify
    from ck_gen.trace.comparison import compare_traces as compare_traces
    from ck_gen.trace.profile import read_trace as read_trace
    from ck_gen.workload.models import shapes_of as shapes_of
    from ck_gen.workload.ranking import for_shapes as for_shapes
    from ck_gen.workload.ranking import rank as rank
    from ck_gen.workload.ranking import why_unsupported as why_unsupported
    from ck_gen.workload.shape_lists import read_shapes as read_shapes
    from ck_gen.workload.tuned import TunedTable as TunedTable
    from ck_gen.workload.tuned_file import check_tuned as check_tuned
    from ck_gen.workload.tuned_file import load_tuned as load_tuned

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "BatchedGemm": "families.batched_gemm",
    "Catalog": "catalog.catalog",
    "CkGenError": "errors",
    "ClassicConvFwd": "families.classic_conv_fwd",
    "ClassicGemm": "families.classic_gemm",
    "CompileReport": "compile.results",
    "ConvShape": "families.shared.shapes",
    "Entry": "catalog.entry",
    "GemmBlockScale": "families.gemm_block_scale",
    "GemmBlockScalePreshuffled": "families.gemm_block_scale_preshuffled",
    "GemmMultiD": "families.gemm_multi_d",
    "GemmPreshuffled": "families.gemm_preshuffled",
    "GemmShape": "families.shared.shapes",
    "GroupedConvFwd": "families.grouped_conv_fwd",
    "LargeConvFwd": "families.large_conv_fwd",
    "TunedTable": "workload.tuned",
    "UniversalGemm": "families.universal_gemm",
    "WmmaConvFwd": "families.wmma_conv_fwd",
    "WmmaGemm": "families.wmma_gemm",
    "WmmaGemmMultiD": "families.wmma_gemm_multi_d",
    "build_inductor_wheel": "inductor.wheel",
    "check": "catalog.checks",
    "check_tuned": "workload.tuned_file",
    "compare_traces": "trace.comparison",
    "compile_instances": "compile.build",
    "describe": "report.listing",
    "diff": "compare.difference",
    "fetch": "ck.download",
    "for_shapes": "workload.ranking",
    "generate": "emit.library",
    "listing": "report.listing",
    "load": "loading.loader",
    "load_tuned": "workload.tuned_file",
    "rank": "workload.ranking",
    "read_shapes": "workload.shape_lists",
    "read_trace": "trace.profile",
    "reproducer": "emit.driver",
    "shapes_csv": "report.shape_tables",
    "shapes_of": "workload.models",
    "tune": "commands.tune",
    "tuned_csv": "report.shape_tables",
    "verify": "run.verification",
    "why_unsupported": "workload.ranking",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'ck_gen' has no attribute {name!r}")
        return getattr(importlib.import_module(f"ck_gen.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
