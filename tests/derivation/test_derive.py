"""`ck_gen.derive`, from nothing and from a base."""

import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError, GemmShape, derive
from ck_gen.ck.gpus import GPUS
from ck_gen.derivation.request import NoInstanceError
from ck_gen.problems.signature_text import parse_signature
from tools.support.judging import scores
from tools.support.paths import MINI, V3_FAMILIES

GPU = GPUS["gfx942"]
LINEAR = {"dtype": "bf16", "layout": "rcr", "tile": "128x128x64"}
BASE = derive(**LINEAR, pipeline="v3")


def differing(one, other):
    new = other.keywords()
    return {field for field, value in one.keywords().items() if new.get(field, value) != value}


def test_types_a_layout_and_a_tile_suffice():
    assert (BASE.family, BASE.block_size, BASE.padding) == ("universal_gemm", 256, "MNKPadding")
    assert (BASE.m_per_xdl, BASE.m_xdl_per_wave, BASE.n_xdl_per_wave) == (32, 2, 2)
    assert (BASE.a_cluster, BASE.a_vector, BASE.c_cluster) == ((8, 32, 1), 8, (1, 32, 1, 8))
    assert derive(**LINEAR | {"tile": [128, 128]}, pipeline="v3") == BASE


@pytest.mark.parametrize(
    ("dtype", "layout", "arch", "family"),
    [
        ("f32", "NT", "gfx942", "universal_gemm"),
        ("f16+Relu", "rrr", "gfx90a", "universal_gemm"),
        ("f16+Scale", "rrr", "gfx942", "gemm_multi_d"),  # the plain template ignores its factor
        ("f8", "NHWC", "gfx942", "classic_conv_fwd"),  # the V3 one can't write fp8
        ("f16/bf16/f32", "rcr", "gfx942", "universal_gemm"),
        ("bf16+bias+Gelu", "rcr", "gfx950", "gemm_multi_d"),
        ("i8/i8/bf16+rowwise+bias", "rcr", "gfx942", "gemm_multi_d"),
        ("f8/f8/bf16+rowwise+preshuffled16x16", "rcr", "gfx942", "gemm_preshuffled"),
        ("f8/f8/bf16+scale1x128x128", "rcr", "gfx950", "gemm_block_scale"),
        ("f16/i4/f16+permute_b128", "rcr", "gfx942", "universal_gemm"),
        ("f16", "rcr", "gfx1201", "wmma_gemm"),
        ("f16+bias", "rcr", "gfx1100", "wmma_gemm_multi_d"),
        ("f16+bias+Relu", "NCHW", "gfx942", "grouped_conv_fwd"),
        ("bf16", "NDHWC", "gfx1100", "wmma_conv_fwd"),
    ],
)
def test_the_signature_and_the_gpu_choose_the_family(dtype, layout, arch, family):
    kernel, gpu = derive(dtype=dtype, layout=layout, tile="64x64", arch=arch), GPUS[arch]
    assert kernel.family == family
    assert kernel.signature() == parse_signature(kernel.op, dtype, layout, gpu.fp8)
    assert (kernel.violations(gpu), kernel.precision_losses()) == ([], [])


@pytest.mark.parametrize(
    "field",
    [
        {"block_size": 128},
        {"m_per_xdl": 16},
        {"m_xdl_per_wave": 4},
        {"n_xdl_per_wave": 1},
        {"ak1": 4},
        {"a_vector": 2},
        {"b_cluster": (4, 64, 1)},
        {"c_vector": 2},
        {"c_cluster": (1, 16, 1, 16)},
        {"n_xdl_per_shuffle": 2},
        {"shuffle_dtype": "f32"},
        {"padding": "Default"},
    ],
)
def test_a_given_field_is_kept(field):
    for kernel in (derive(**LINEAR, **field), derive(BASE, **field)):
        assert field.items() <= kernel.keywords().items()
        assert kernel.violations(GPU) == []


@pytest.mark.parametrize(
    ("dtype", "arch", "widest"),
    [("i8", "gfx1201", 1), ("i8+bias", "gfx1100", 1), ("f16/f16/f32", "gfx1100", 2)],
)
def test_rdna_gets_no_output_vector_that_ck_has_no_atomic_add_for(dtype, arch, widest):
    keys = {**LINEAR, "dtype": dtype, "arch": arch}
    assert derive(**keys).c_vector == widest
    with pytest.raises(CkGenError, match=r"doesn't link with an \w+ output and c_vector = 4"):
        derive(**keys, c_vector=4)


@settings(max_examples=40, phases=[Phase.generate])
@given(
    st.sampled_from(["f16", "f32", "f8/f8/bf16+rowwise", "i8/i8/i32", "bf16+bias", "f16/f8/f16"]),
    st.sampled_from(["rcr", "rrr", "crr", "ccc", "NHWC", "NCDHW"]),
    st.tuples(*[st.integers(1, 20).map(lambda n: 16 * n)] * 3),
    st.sampled_from([1, 2, 4, 16]),
    st.sampled_from(["gfx90a", "gfx942", "gfx950"]),
)
def test_the_answer_is_a_valid_instance_or_tiles_that_work(dtype, layout, tile, alignment, arch):
    if "rowwise" in dtype and len(layout) > 3:
        dtype = "f8/f8/f16"
    keys = {"dtype": dtype, "layout": layout, "alignment": alignment, "arch": arch}
    try:
        kernel = derive(**keys, tile=tile)
    except NoInstanceError as error:
        nearest = re.findall(r"\d+x\d+x\d+", error.message.partition("nearest tiles")[2])
        assert len([derive(**keys, tile=each) for each in nearest]) == 3
    else:
        assert tuple(kernel.tile_sizes().values()) == tile
        assert kernel.requirements(GPUS[arch]).fault is None
        assert max(kernel.a_vector, kernel.b_vector, kernel.c_vector) <= alignment


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tile": "100x128x64"}, "m_per_block = 100 is not a multiple of 16.* are 96x128x64"),
        ({"tile": "256x256x128"}, "takes 131,072 bytes of LDS.*nearest tiles that work"),
        ({"tile": "1024x1024x64"}, "would fill its 512 registers.*nearest tiles that work"),
        ({"tile": "128x128x60"}, "k_per_block = 60 is not a multiple.* are 128x128x64"),
        ({"a_vector": 3}, "a_vector = 3 must be a power of two.*could be 1, 2, 4, 8"),
        ({"dtype": "f32", "arch": "gfx1100"}, "gfx1100 has no matrix instruction for"),
        ({"dtype": "f8/f8/bf16+tensorwise"}, "no template takes one scale"),
        ({"dtype": "i8/i8/i32+bias+Gelu"}, "CK has no AddGelu for c_dtype = i32"),
        ({"c_op": "Add"}, "Add takes 1 D tensor, but d_dtypes has 0"),
        ({"epilogue": "bias+Gleu"}, "bias\\+Gleu' has steps.*Relu, Gelu"),
        ({"epilogue": "bias+my::Gelu"}, "For any other, give c_op"),
        ({"dtype": "bf17"}, "dtype must start like bf16"),
        ({"layout": "rc"}, "layout must be like rcr"),
        ({"tile": "128"}, "tile must be like 128x192x64"),
        ({"tile": [128, 0]}, "tile takes an integer of at least 1"),
        ({"alignment": {"Q": 1}}, "no size 'Q'; here it takes M, N"),
        ({"k_per_block": 32}, "tile means k_per_block = 64, but it is also given as 32"),
        ({"epilogue": "bias+Relu", "c_op": "Add"}, "means c_op = AddRelu, but it is also given"),
        ({"alignment": {"N": 1}, "c_vector": 8}, "c_vector = 8 is wider than the alignment"),
        ({"c_vector": "8", "family": "batched_gemm"}, "c_vector takes an integer"),
        ({"d_dtypes": ["bf16"]}, "d_dtypes needs a c_op that takes them"),
        ({"c_op": "MultiplyMultiply", "d_dtypes": ["f32", "f32"]}, "needs d_layouts"),
        ({"layout": "NHWC", "spatial_dims": 3}, "NHWGC is not in 3D"),
        ({"layout": "NGCW"}, "write them as NCHW, with a height of 1"),
        ({"layout": "NGCHW/GKCYX/NHWGK"}, "disagree on whether channels come first"),
        ({"layout": "NHWGC/GKYXC/NGKHW"}, "disagree on whether channels come first"),
        ({"layout": "NHWGC/GKCYX/NHWGK"}, "b_layout could be GKYXC, KYXGC"),
        ({"layout": "NGCHW/KYXGC/NGKHW"}, "b_layout could be GKCYX"),
        ({"layout": "NHWGK/GKYXC/NHWGC"}, "NHWGK is not the layout of an input"),
        (
            {"layout": "NHWGC/GKCYX/NHWGK", "specialization": "Filter1x1Pad0", "arch": "gfx1201"},
            "b_layout could be GKYXC, KYXGC",
        ),
        ({"dtype": "f16+permute_b64", "layout": "rrr"}, "b_layout could be Col"),
        ({"dtype": "f16+permute_b64", "b_vector_dim": 1, "b_vector": 4}, "b_vector_dim could be 2"),
        ({"dtype": "f8/f8/bf16+preshuffled16x16", "layout": "crr"}, "b_layout could be Col"),
        ({"dtype": "f16+permute_b64+bias"}, "no template like it takes all that is given"),
        ({"pipelin": "v3"}, "did you mean 'pipeline'"),
        ({"pipeline": "v9"}, "pipeline must be a known pipeline"),
        ({"family": "grouped_conv_fwd"}, "takes no such layout, as it computes a conv_fwd"),
    ],
)
def test_an_error_names_the_cause(keys, message):
    with pytest.raises(CkGenError, match=message):
        derive(**LINEAR | keys)


def test_what_is_missing_is_named():
    with pytest.raises(CkGenError, match=r"needs a layout.*and a tile"):
        derive(dtype="f16")


@given(
    st.sampled_from([*BASE.keywords(), "dtype", "layout", "tile", "alignment", "epilogue"]),
    st.sampled_from([0, 1, 3, 2**31 - 1, -1, 1.5, True, None, "x", [], [1], [7, 7, 7], {"K": []}]),
    st.sampled_from([None, BASE]),
)
def test_no_value_gives_a_traceback(field, value, base):
    try:
        assert derive(base, **LINEAR | {field: value}).violations(GPU) == []
    except CkGenError as error:
        assert error.message


def test_no_change_gives_the_base(mini):
    runnable = [entry.typed for entry in mini.runnable() if entry.typed]
    assert runnable == [derive(kernel) for kernel in runnable] != []


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        ({"pipeline": "v1"}, {"pipeline"}),
        ({"alignment": {"N": 1}}, {"c_vector"}),
        ({"alignment": {"k": 6}}, {"a_vector", "b_vector"}),
        ({"tile": "256x128"}, {"m_per_block", "m_xdl_per_wave"}),
        ({"epilogue": "Relu"}, {"c_op"}),
    ],
)
def test_a_change_touches_only_what_depends_on_it(change, fields):
    assert differing(BASE, derive(BASE, **change)) == fields


def test_a_layout_changes_the_transfer_of_its_own_operand():
    changed = differing(BASE, derive(BASE, layout="rrr"))
    assert {"b_vector_dim", "b_cluster"} <= changed
    assert {field[0] for field in changed} == {"b"}


@pytest.mark.parametrize(("dtype", "k", "k1"), [("f32", 32, 4), ("f8/f8/bf16", 128, 16)])
def test_in_another_type_the_tile_keeps_its_bytes(dtype, k, k1):
    kernel = derive(BASE, dtype=dtype)
    assert (kernel.k_per_block, kernel.ak1, kernel.a_vector) == (k, k1, k1)
    assert (kernel.a_cluster, kernel.a_compute_dtype) == (BASE.a_cluster, kernel.a_dtype)


def test_a_bias_moves_a_gemm_to_the_multi_d_template_and_follows_its_type():
    biased = derive(BASE, epilogue="bias")
    assert (biased.family, biased.pipeline, biased.c_vectors) == ("gemm_multi_d", "v3", (8, 8))
    assert derive(biased, dtype="f16").signature().dtype == "f16+Add+f16+Row"
    assert derive(biased, epilogue="").signature() == BASE.signature()
    assert derive(biased, dtype="f8/f8/bf16+rowwise").c_vectors == (8, 8, 1)
    assert derive(derive(BASE, family="batched_gemm"), epilogue="bias").family == "batched_gemm"


def test_a_bias_follows_the_layout_of_a_convolution():
    last = derive(dtype="f16+bias", layout="NHWC", tile="64x64")
    first = derive(last, layout="NCDHW")
    assert (last.d_layouts, first.d_layouts, first.spatial_dims) == (("NHWGK",), ("G_K",), 3)


def test_another_tile_still_runs_the_odd_sizes_of_its_base():
    odd = derive(BASE, alignment=1)
    shape = GemmShape(777, 777, 777)
    assert derive(odd, tile="64x32x32", layout="crr").requirements(GPU).why_not(shape) is None
    assert derive(odd, alignment=8) == BASE
    odd_n = derive(derive(BASE, alignment={"N": 1}), layout="rrr")
    assert (odd_n.a_vector, odd_n.b_vector, odd_n.c_vector) == (8, 1, 1)
    assert derive(odd, c_vector=8).c_vector == 8


def test_new_steps_come_after_the_scales_of_the_base():
    scaled = derive(dtype="f8/f8/bf16+rowwise", layout="rcr", tile="64x64")
    both = derive(dtype="f8/f8/bf16+rowwise+bias", layout="rcr", tile="64x64")
    assert derive(scaled, epilogue="bias").signature() == both.signature()
    assert derive(both, epilogue="rowwise").signature() == scaled.signature()
    assert derive(both, epilogue="").signature().is_plain


@pytest.mark.parametrize("dtype", ["f8/f8/bf16+rowwise+preshuffled32x16", "f16+permute_b128"])
def test_another_tile_takes_the_same_bytes_of_b(dtype):
    base = derive(dtype=dtype, layout="rcr", tile="128x128x128")
    assert derive(base, tile="64x128").signature() == base.signature()
    with pytest.raises(CkGenError, match="would change how B lies in memory"):
        derive(base, k_per_block=64, bk1=8)


def test_the_plain_template_is_refused_an_operation_with_arguments():
    (fault,) = BASE.vary(c_op="Scale").violations(GPU)
    assert "ignores the arguments of c_op = Scale" in fault.message


@pytest.mark.parametrize(
    ("dtype", "layout", "tile", "is_wrong"),
    [
        ("f32", "rcr", "16x96x96", True),
        ("bf16", "rcr", "48x48x48", True),
        ("f8/f8/bf16", "crr", "128x48x96", True),
        ("f16", "crr", "96x96x48", False),
        ("bf16", "crr", "128x32x192", False),
        ("f16", "ccr", "64x112x32", False),
    ],
)
def test_a_tile_that_cks_swizzle_mixes_up_is_padded_in_lds(dtype, layout, tile, is_wrong):
    """The emulator showed which of these are wrong without the padding."""
    kernel = derive(dtype=dtype, layout=layout, tile=tile)
    unpadded = kernel.vary(a_lds_extra=False, b_lds_extra=False)
    assert {fault.rule for fault in unpadded.violations(GPU)} == (
        {"swizzle"} if is_wrong else set()
    )
    assert kernel.violations(GPU) == []


@pytest.mark.parametrize(("tile", "is_padded"), [("96x96x192", True), ("128x128x128", False)])
def test_the_swizzle_that_clang_19_miscompiles_is_avoided(tile, is_padded):
    kernel = derive(dtype="f8/f8/bf16", layout="crr", tile=tile, alignment=2)
    assert kernel.a_lds_extra == kernel.b_lds_extra == is_padded
    assert kernel.llvm_options() == ()


def test_that_swizzle_is_compiled_without_sdwa_if_it_is_asked_for():
    keys = {"dtype": "f16", "layout": "crr", "tile": "96x96x48", "a_lds_extra": False}
    (entry,) = ck_gen.load(derive(**keys), ck=MINI)
    assert entry.llvm_options == ("-amdgpu-sdwa-peephole=0",)


def test_block_scaled_preshuffled_v3_gets_no_odd_count_of_rows():
    """The emulator showed wrong sums for this tile."""
    keys = {"dtype": "f8/f8/bf16+scale1x128x128+preshuffled16x16", "layout": "rcr"}
    with pytest.raises(NoInstanceError):
        derive(**keys, tile="80x32x128", pipeline="v3")
    assert derive(**keys, tile="80x32x128", pipeline="v1").m_xdl_per_wave == 5


def test_a_base_is_no_entry(mini):
    with pytest.raises(CkGenError, match=r"such as entry\.typed, but this is of type Entry"):
        ck_gen.derive(mini.entries[0])


def test_cks_own_rows_come_out_of_their_outlines(libraries):
    by_family = scores(libraries("gfx942").select(family=(*V3_FAMILIES, "gemm_multi_d")))
    assert len(by_family) == 4
    for own in by_family.values():
        assert own["valid"] >= 0.99 * own["rows"]
        assert own["no narrower"] >= 0.9 * own["rows"]
