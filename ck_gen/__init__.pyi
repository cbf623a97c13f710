"""The public names. __init__.py imports each on first use."""

from .catalog.catalog import Catalog as Catalog
from .catalog.checks import check as check
from .catalog.entry import Entry as Entry
from .ck.download import fetch as fetch
from .commands.cache import cache_sizes as cache_sizes
from .commands.cache import prune_cache as prune_cache
from .commands.tune import tune as tune
from .compare.difference import diff as diff
from .compare.instances import diff_instances as diff_instances
from .compile.build import compile_instances as compile_instances
from .compile.estimate import CompileEstimate as CompileEstimate
from .compile.results import CompileReport as CompileReport
from .derivation.deriving import derive as derive
from .errors import CkGenError as CkGenError
from .families.batched_gemm import BatchedGemm as BatchedGemm
from .families.classic_conv_bwd_weight import ClassicConvBwdWeight as ClassicConvBwdWeight
from .families.classic_conv_fwd import ClassicConvFwd as ClassicConvFwd
from .families.classic_gemm import ClassicGemm as ClassicGemm
from .families.conv_bwd_data import ConvBwdData as ConvBwdData
from .families.explicit_conv_bwd_weight import ExplicitConvBwdWeight as ExplicitConvBwdWeight
from .families.gemm_block_scale import GemmBlockScale as GemmBlockScale
from .families.gemm_block_scale_preshuffled import (
    GemmBlockScalePreshuffled as GemmBlockScalePreshuffled,
)
from .families.gemm_multi_d import GemmMultiD as GemmMultiD
from .families.gemm_mx import GemmMx as GemmMx
from .families.gemm_preshuffled import GemmPreshuffled as GemmPreshuffled
from .families.grouped_conv_fwd import GroupedConvFwd as GroupedConvFwd
from .families.grouped_gemm import GroupedGemm as GroupedGemm
from .families.large_conv_fwd import LargeConvFwd as LargeConvFwd
from .families.moe_gemm import MoeGemm as MoeGemm
from .families.moe_gemm_block_scale import MoeGemmBlockScale as MoeGemmBlockScale
from .families.two_stage_conv_bwd_weight import TwoStageConvBwdWeight as TwoStageConvBwdWeight
from .families.universal_gemm import UniversalGemm as UniversalGemm
from .families.v3_conv_bwd_weight import V3ConvBwdWeight as V3ConvBwdWeight
from .families.wmma_conv_fwd import WmmaConvFwd as WmmaConvFwd
from .families.wmma_gemm import WmmaGemm as WmmaGemm
from .families.wmma_gemm_multi_d import WmmaGemmMultiD as WmmaGemmMultiD
from .inductor.wheel import build_inductor_wheel as build_inductor_wheel
from .library.generate import generate as generate
from .library.reproducer import reproducer as reproducer
from .loading.loader import load as load
from .problems.conv.shape import ConvShape as ConvShape
from .problems.conv_bwd_data.shape import ConvBwdDataShape as ConvBwdDataShape
from .problems.conv_bwd_weight.shape import ConvBwdWeightShape as ConvBwdWeightShape
from .problems.gemm.shape import GemmShape as GemmShape
from .problems.grouped_gemm.shape import GroupedGemmShape as GroupedGemmShape
from .problems.moe.shape import MoeShape as MoeShape
from .problems.signature import Signature as Signature
from .report.listing import describe as describe
from .report.listing import listing as listing
from .report.page import html_page as html_page
from .report.shape_tables import shapes_csv as shapes_csv
from .report.shape_tables import tuned_csv as tuned_csv
from .run.verification import verify as verify
from .shapes.files import read_shapes as read_shapes
from .shapes.models import shapes_of as shapes_of
from .shapes.models import training_shapes_of as training_shapes_of
from .torch_package.wheel import build_package as build_package
from .trace.comparison import compare_traces as compare_traces
from .trace.profile import read_trace as read_trace
from .tuning.budget import Budget as Budget
from .tuning.budget import within_budget as within_budget
from .tuning.forecast import forecast as forecast
from .tuning.ranking import rank as rank
from .tuning.ranking import why_unsupported as why_unsupported
from .tuning.shortlist import for_shapes as for_shapes
from .tuning.table import TunedTable as TunedTable
from .tuning.table_file import check_tuned as check_tuned
from .tuning.table_file import load_tuned as load_tuned

__version__: str
