"""The gradients of a convolution on the emulator, at the sizes where CK alone goes wrong."""

import pytest

import ck_gen
from tools.support.gradient_sample import SMALL_IDS
from tools.support.toolchain import HIPCC

pytestmark = pytest.mark.toolchain

# The gaps spread a few pixels over 4 GB.
SPREAD = f"N=8,C=16,K=16,image=4,gap={2**24}"
# With the numbers of their reports in rocm-libraries.
REPORTED = {
    7732: ("conv_bwd_data", "N=2,C=32,K=32,image=9x7,filter=3,stride=2,pad=1"),
    # The output's gradient spans 4 GB, so CK splits this batch itself.
    10627: ("conv_bwd_data", f"N=8,C=16,K=16,image=8,filter=3,stride=2,pad=1,gap={2**24}"),
    12089: ("conv_bwd_data", "N=2,C=32,K=72,image=6,filter=3,pad=1,split_k=2"),
    5714: ("conv_bwd_weight", "N=1,C=896,K=224,image=1,filter=1,pad=0"),
    9088: ("conv_bwd_weight", "N=1,C=1,K=1,image=3,filter=3,pad=0"),
    8029: ("conv_bwd_weight", "N=8,C=16,K=16,image=64,filter=1,pad=0,split_k=64"),
}


def verdict(libraries, op, *sizes, **options):
    catalog = libraries("gfx942").select(ids=SMALL_IDS[op])
    return ck_gen.verify(catalog, sizes, compiler=HIPCC, **options).results[0]


@pytest.mark.parametrize("op", SMALL_IDS)
def test_the_reported_problems_are_right(libraries, op):
    sizes = [size for own, size in REPORTED.values() if own == op]
    result = verdict(libraries, op, *sizes)
    assert (result.status, result.cause, len(result.right)) == ("right", "", len(sizes))


def test_a_weight_gradient_of_4_gb_is_right_in_pieces_and_declined_without(libraries, monkeypatch):
    result = verdict(libraries, "conv_bwd_weight", SPREAD, f"{SPREAD},split_k=2")
    assert (result.status, len(result.right)) == ("right", 2)
    monkeypatch.setenv("CK_GEN_NO_LIMITS", "1")
    assert verdict(libraries, "conv_bwd_weight", SPREAD).cause.startswith("it declines")


def test_a_row_of_a_real_size_is_sampled_or_shrunk(libraries, tmp_path):
    lines = (
        f"gfx942,{op},32,64,64,56,56,3,3,2,1,{8 if 'weight' in op else 1},{id_}"
        for op, id_ in SMALL_IDS.items()
    )
    table = tmp_path / "tuned.csv"
    table.write_text("\n".join(["arch,op,N,C,K,H,W,Y,X,stride,pad,split_k,id", *lines]))
    catalog = libraries("gfx942").select(ids=list(SMALL_IDS.values()))
    results = {
        each.id: each for each in ck_gen.verify(catalog, tuned=table, compiler=HIPCC).results
    }
    data, weights = map(results.get, SMALL_IDS.values())
    assert (data.status, weights.status) == ("right", "right")
    assert any("N=32" in problem and "sample=1" in problem for problem in data.right)
    assert any("stride=2x2" in problem and "split_k=8" in problem for problem in weights.right)
