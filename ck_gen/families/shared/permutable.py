"""The GEMMs that can take B permuted, in blocks along K."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Blocks, Call
from ck_gen.families.shared.gemm import Gemm
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import Fields
from ck_gen.problems.signature import Permuted


class Permutable(Gemm):
    arguments: ClassVar[str] = (
        "a, b, c, M, N, K, stride_a, stride_b, stride_c, split_k, a_op, b_op, c_op"
    )

    permute_b: bool

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        usual = super().usual_fields(given)
        return usual | {"padding": "MPadding"} if given.get("permute_b") else usual

    def lds_dtypes(self) -> tuple[str, str]:
        return self.a_dtype, self.b_dtype

    def blocks_of_b(self) -> Permuted | None:
        return Permuted(self.k_per_block) if self.permute_b else None

    def rules(self) -> Rules:
        return super().rules().plus(first=[_permuted_b_is_unpadded])

    def call(self) -> Call:
        call = super().call()
        # CK's kernel has no code for permute_a, and reads A as it is.
        if not self.permute_b:
            return call
        in_blocks = call.b._replace(axes="BNOI", order="BONI")
        return call._replace(b=in_blocks, blocks=(Blocks("K", "O", {"I": self.k_per_block}),))


@rule("permute")
def _permuted_b_is_unpadded(kernel: Permutable, gpu: Gpu) -> Iterator[str]:
    if kernel.permute_b and set(kernel.padded()) & set("NK"):
        way_out = could_be("padding", ("Default", "MPadding"))
        yield f"with padding = {kernel.padding}, CK reads a permuted B as a plain one{way_out}"
