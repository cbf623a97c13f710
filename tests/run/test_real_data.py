"""What `verify` finds with real numbers, gaps, splits and epilogues that have state."""

import pytest

import ck_gen
from tools.support.toolchain import HIPCC

pytestmark = pytest.mark.toolchain

EPILOGUES = """
#pragma once
#include "ck/utility/type_convert.hpp"
namespace own {
struct Affine {
    float gain, shift;
    template <class Out, class Sum>
    __host__ __device__ void operator()(Out& out, const Sum& sum) const
    { out = ck::type_convert<Out>(gain * ck::type_convert<float>(sum) + shift); }
};
}
"""


def verdict(catalog, *sizes, **options):
    (result,) = ck_gen.verify(catalog, sizes, compiler=HIPCC, **options).results
    return result


def test_an_f32_output_through_a_bf16_shuffle_is_wrong(real, pinned):
    kernel = real["0d39f3e0e9fd"].typed.vary(c_dtype="f32", a_compute_dtype="bf16")
    result = verdict(ck_gen.load(kernel, ck=pinned), "16x16x128")
    assert result.status == "wrong"
    assert "with real numbers" in result.cause and "loses precision" in result.cause


def test_an_epilogue_gets_state_that_matters_and_a_row_its_own_split(real, pinned, tmp_path):
    (tmp_path / "own.hpp").write_text(EPILOGUES)
    kernel = real["7af7a4e89ab7"].typed.vary(c_op="own::Affine", includes=str(tmp_path / "own.hpp"))
    catalog = ck_gen.load(kernel, ck=pinned)
    assert verdict(catalog).status == "right"
    assert "all one value" in verdict(catalog, epilogue_state=[0, 1]).cause
    assert "takes 2 numbers, not 3" in verdict(catalog, epilogue_state=[1, 2, 3]).cause

    table = tmp_path / "tuned.csv"
    table.write_text(f"arch,M,N,K,split_k,id\ngfx942,16,32,512,4,{catalog.entries[0].id}\n")
    shifted = verdict(catalog, tuned=table)
    assert (shifted.status, "split_k=4" in shifted.cause) == ("wrong", True)
    assert verdict(catalog, tuned=table, epilogue_state=[0.5, 0]).status == "right"

    # Gaps are right unsplit, and CK would clear them in a split.
    result = verdict(catalog, "16x32x512,ldc=96,lda=520", "16x32x512,ldc=96,split_k=2")
    assert (result.status, len(result.right), len(result.declined)) == ("right", 1, 1)


@pytest.mark.parametrize(
    "id_",
    [
        "86be8350f25e",
        *(pytest.param(each, marks=pytest.mark.wide) for each in ("119aaeb2a02a", "d7d0bd500794")),
    ],
)
def test_the_mended_pipelines_are_right(libraries, id_):
    """As CK has them, both preshuffled v3 pipelines race, and so does a GEMM that spills."""
    (result,) = ck_gen.verify(libraries("gfx942").select(ids=id_), compiler=HIPCC).results
    assert (result.status, result.cause) == ("right", "")
