"""Layers of experts: from aiter's tables and models' sizes to pairs of instances."""

import attrs
import pytest

import ck_gen
from ck_gen import CkGenError, MoeShape
from ck_gen.ck.gpus import GPUS
from ck_gen.derivation.registers import may_spill
from tools.verify_experts import REPORTS

# model_dim, inter_dim, experts and topk, as their configurations have them.
MODELS = {
    "Mixtral 8x7B": (4096, 14336, 8, 2),
    "Mixtral 8x22B": (6144, 16384, 8, 2),
    "Qwen1.5-MoE-A2.7B": (2048, 1408, 60, 4),
    "Qwen2-57B-A14B": (3584, 2560, 64, 8),
    "Qwen3-30B-A3B": (2048, 768, 128, 8),
    "Qwen3-235B-A22B": (4096, 1536, 128, 8),
    "DeepSeek-V3": (7168, 2048, 256, 8),
}
TYPES = "bf16", "f8/f8/bf16+rowwise", "f8/f8/bf16+scale1x128x128"
AITER = (
    "token,model_dim,inter_dim,expert,topk,act_type,dtype,q_dtype_a,q_dtype_w,q_type,use_g1u1,"
    "doweight_stage1"
)
FP8 = "torch.bfloat16,torch.float8_e4m3fnuz,torch.float8_e4m3fnuz"


def layers(tokens):
    return [
        MoeShape(count, model_dim, inter_dim // gpus, experts, topk, dtype=dtype)
        for model_dim, inter_dim, experts, topk in MODELS.values()
        for gpus in (1, 2, 4, 8)
        for count in tokens
        for dtype in TYPES
    ]


@pytest.mark.parametrize(
    ("arch", "tokens"),
    [
        ("gfx942", (1, 8192)),
        *(
            pytest.param(arch, [2**power for power in range(14)], marks=pytest.mark.wide)
            for arch in ("gfx942", "gfx950")
        ),
    ],
)
def test_each_layer_of_the_models_gets_two_stages_with_one_block(pinned, arch, tokens):
    shapes = layers(tokens)
    for ranked in ck_gen.rank(ck_gen.load(arch=arch, shapes=shapes), shapes, 1):
        first, second = (entry.typed for entry in ranked.candidates)
        assert first.is_stage1 and not second.is_stage1 and not ranked.in_pieces
        assert first.m_per_block == second.m_per_block
        rows = ranked.shape.tokens * ranked.shape.topk / ranked.shape.experts
        assert first.m_per_block == 16 if rows <= 1 else rows < 256 or first.m_per_block >= 32


def test_each_reported_width_is_served_or_refused_by_its_type(pinned):
    ranking = ck_gen.rank(ck_gen.load(shapes=REPORTS.values()), REPORTS.values())
    for ranked in ranking:
        types = ranked.shape.dtype
        cause = "MX experts" if "mx" in types else "not f8_fnuz/i4" if "i4" in types else ""
        assert cause in ranked.why_none and bool(ranked.candidates) != bool(cause)


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (f"ActivationType.Silu,{'torch.bfloat16,' * 3}QuantType.No,1,0", "bf16"),
        (f"Gelu,{FP8},QuantType.per_Token,1,1", "f8/f8/bf16+rowwise+geglu+doweight_stage1"),
        (f"Silu,{FP8},per_Tensor,True,False", "f8/f8/bf16+tensorwise"),
        (f"Silu,{FP8},QuantType.per_1x128,1,0", "f8/f8/bf16+scale1x128x128"),
        (f"ActivationType.Swiglu,{FP8},QuantType.per_Token,1,0", "f8/f8/bf16+rowwise+swiglu"),
        ("Gelu,bf16,,,,,1.0", "bf16+geglu+doweight_stage1"),
        (f"Silu,{FP8},QuantType.per_Token,0,0", "f8/f8/bf16+rowwise+ungated"),
    ],
)
def test_a_row_of_aiter_has_its_whole_signature(tmp_path, cells, dtype):
    (file := tmp_path / "fmoe.csv").write_text(f"{AITER}\n4,2304,1536,8,2,{cells}\n")
    (shape,) = ck_gen.read_shapes(file)
    assert shape == MoeShape(4, 2304, 1536, 8, 2)
    assert shape.dtype.replace("_fnuz", "") == dtype
    file.write_text(ck_gen.shapes_csv([shape]))
    assert [(each, each.dtype) for each in ck_gen.read_shapes(file)] == [(shape, shape.dtype)]


@pytest.mark.parametrize("dtype", ["", "f8/f8/bf16+rowwise"])
def test_beside_aiters_columns_the_dtype_is_the_outputs(tmp_path, dtype):
    (file := tmp_path / "fmoe.csv").write_text(f"{AITER}\n4,2304,1536,8,2,Gelu,{dtype}\n")
    with pytest.raises(CkGenError, match=r"csv:2.*beside act_type"):
        ck_gen.read_shapes(file)


@pytest.mark.parametrize(
    ("cu_num", "stages", "cause"),
    [("many", "12", "cu_num must be a whole number"), ("80", "21", "of the other stage")],
)
def test_a_wrong_cell_of_a_tuned_layer_is_named(cli, tmp_path, cu_num, stages, cause):
    names = [f"moe_ck2stages_gemm{stage}_256x32x64x64_1x4_Cast_v1_Nswizzle0" for stage in stages]
    (file := tmp_path / "tuned.csv").write_text(
        "cu_num,token,model_dim,inter_dim,expert,topk,dtype,kernelName1,kernelName2\n"
        f"{cu_num},4,512,512,8,2,bf16,{','.join(names)}\n"
    )
    assert cause in cli("convert", file, status=1).stderr


@pytest.mark.parametrize(
    ("dtype", "cause"),
    [
        ("bf16+swiglu", "no swiglu"),
        ("bf16+bias", "no bias"),
        ("f8/f8/bf16", "rowwise, tensorwise or"),
        ("bf16+rowwise", "and no others"),
    ],
)
def test_what_ck_lacks_is_refused_by_name(dtype, cause):
    with pytest.raises(CkGenError, match=cause):
        ck_gen.derive(op="moe", dtype=f"{dtype}+stage1", layout="rcr", tile="32x64")


@pytest.mark.parametrize(("own", "expected"), [("bf16", ""), ("bf16+geglu", "+geglu")])
def test_the_option_dtype_quantizes_a_layer(cli, pinned, tmp_path, own, expected):
    (file := tmp_path / "moe.csv").write_text(
        f"token,model_dim,inter_dim,expert,topk,dtype\n1,128,128,8,2,{own}\n"
    )
    options = "--top=1", "--dtype=f8/f8/bf16+rowwise"
    printed = cli("select", "--shapes", file, *options, ck=pinned).stdout
    assert f"rowwise{expected}+stage1" in printed and "rowwise+stage2" in printed


@pytest.mark.parametrize(
    ("change", "dtype"),
    [
        ({"tile": "64x64x64"}, "bf16+geglu+stage1"),
        ({"dtype": "f16"}, "f16+geglu+stage1"),
        ({"dtype": "bf16+stage2"}, "bf16+stage2"),
        ({"dtype": "f8/f8/bf16+rowwise+stage1"}, "f8/f8/bf16+rowwise+stage1"),
        ({"dtype": "f8/f8/bf16+scale1x128x128+stage2"}, "f8/f8/bf16+scale1x128x128+stage2"),
    ],
)
def test_one_thing_of_a_stage_can_be_changed(change, dtype):
    base = ck_gen.derive(op="moe", dtype="bf16+geglu+stage1", layout="rcr", tile="32x64x64")
    assert ck_gen.derive(base, **change).signature().dtype_on(GPUS["gfx942"]) == dtype


def test_a_column_that_means_groups_or_an_activation_is_not_ignored(tmp_path):
    (file := tmp_path / "own.csv").write_text("M,N,K,groups\n64,64,64,8\n")
    with pytest.raises(CkGenError, match="name that column m_groups"):
        ck_gen.read_shapes(file)
    file.write_text("token,model_dim,inter_dim,expert,topk,dtype,activation\n1,64,64,8,2,bf16,gelu")
    assert [shape.dtype for shape in ck_gen.read_shapes(file)] == ["bf16+geglu"]


@pytest.mark.parametrize(
    ("stage", "tile", "spills"),
    [(1, "16x128x256", False), (1, "64x128x256", True), (2, "64x256x128", True)],
)
def test_block_scales_take_registers_of_their_own(stage, tile, spills):
    dtype = f"f8/f8/bf16+scale1x128x128+stage{stage}"
    kernel = ck_gen.derive(op="moe", dtype=dtype, layout="rcr", tile=tile, pipeline="v1")
    assert may_spill(kernel, GPUS["gfx942"]) == spills


def test_offsets_of_32_bits_cant_reach_deepseeks_experts():
    wide = ck_gen.derive(op="moe", dtype="bf16+stage1", layout="rcr", tile="32x64")
    whole = MoeShape(16, *MODELS["DeepSeek-V3"])
    narrow = wide.vary(index_dtype="i32").requirements(GPUS["gfx942"])
    assert not wide.requirements(GPUS["gfx942"]).why_not(whole)
    assert "index_dtype" in narrow.why_not(whole).message
    assert not narrow.why_not(attrs.evolve(whole, inter_dim=256))


def test_aiters_tuned_layers_convert_without_sources(cli, pinned, tmp_path):
    source = pinned.parents[2] / "aiter/configs/tuned_fmoe.csv"
    (file := tmp_path / "tuned.csv").write_text(cli("convert", source, ck=pinned).stdout)
    table = ck_gen.load_tuned(file)
    layer = MoeShape(512, 6144, 4096, 8, 2, dtype="bf16")
    first, second = (table.catalog[table.lookup(s, compute_units=80).id] for s in layer.stages())
    assert {row.compute_units for row in table.rows} == {80}
    assert len(table.rows) > 400 and first.typed.m_per_block == second.typed.m_per_block == 64
    with pytest.raises(CkGenError, match="stages"):
        table.lookup(layer)
