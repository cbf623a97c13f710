"""GEMMs that share two sizes, and whose third lies on the GPU, as in `torch._grouped_mm`."""

from ck_gen.problems.gemm.cost import GemmCost
from ck_gen.problems.grouped_gemm.shape import GroupedGemmShape
from ck_gen.problems.kinds import ProblemKind

KIND = ProblemKind("grouped_gemm", GroupedGemmShape, GemmCost)
