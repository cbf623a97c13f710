"""GEMMs, also batched: C = op(A B, D...)."""

from ck_gen.problems.gemm.cost import GemmCost
from ck_gen.problems.gemm.shape import GemmShape
from ck_gen.problems.kinds import ProblemKind

KIND = ProblemKind("gemm", GemmShape, GemmCost)
