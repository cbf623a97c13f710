"""A layer of experts, of which each token takes a few: down(activation(gate x) * up x)."""

from ck_gen.problems.kinds import ProblemKind
from ck_gen.problems.moe.cost import MoeCost
from ck_gen.problems.moe.shape import MoeShape

KIND = ProblemKind("moe", MoeShape, MoeCost)
