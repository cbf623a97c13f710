import pytest

import ck_gen
from ck_gen.ck.gpus import GPUS
from tools.support import mutations


@pytest.mark.parametrize(
    ("change", "rule", "message"),
    [
        ({"m_xdl_per_wave": 3}, "tile", "3 * 32; m_xdl_per_wave could be 4, 2, 1"),
        ({"block_size": 96}, "tile", "multiple of the wave size 64"),
        ({"n_per_xdl": 16}, "instruction", "32 x 16; they could be 16 x 16, 32 x 32"),
        ({"acc_dtype": "f16"}, "instruction", "sum in f32"),
        ({"a_access_order": (1, 1, 2)}, "order", "a_access_order = (1, 1, 2)"),
        ({"pipeline": "v3", "scheduler": "Interwave"}, "pipeline", "could be Intrawave"),
        ({"b_cluster": (8, 64, 1)}, "transfer", "takes 512 threads, but block_size is 256"),
        ({"a_vector": 16}, "transfer", "a_vector could be 1, 2, 4, 8"),
        ({"c_layout": "Col"}, "layout", "C is contiguous along M; c_vector could be 1"),
        ({"a_layout": "Col"}, "layout", "along M; a_vector_dim could be 1"),
        ({"b_layout": "Row"}, "layout", "along N; b_vector_dim could be 1"),
        ({"m_xdl_per_shuffle": 4}, "shuffle", "m_xdl_per_shuffle could be 1, 2"),
        ({"k_per_block": 256}, "lds", "131,072 bytes of LDS, but gfx942 has 65,536"),
        ({"ak1": 32, "bk1": 32, "k_per_block": 128}, "k-pack", "leaves the kernel empty"),
    ],
)
def test_a_message_has_the_numbers_and_a_way_out(gemm, change, rule, message):
    assert gemm.violations(GPUS["gfx942"]) == []
    first = gemm.vary(**change).violations(GPUS["gfx942"])[0]
    assert first.rule == rule
    assert message in first.message


def test_rules_know_the_gpu(gemm):
    assert gemm.vary(k_per_block=256).violations(GPUS["gfx950"]) == []


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx950"])
def test_nothing_that_ck_registers_is_refused(pinned, arch):
    assert ck_gen.check(ck_gen.load(ck=pinned, arch=arch)) == []


def test_a_direct_load_takes_whole_words(pinned):
    direct = ck_gen.load(ck=pinned, arch="gfx950").select("direct_load=true", "dtype=f16")
    (violation,) = direct.entries[0].typed.vary(b_vector=1).violations(GPUS["gfx950"])
    assert violation.message.endswith("b_vector = 1 has 2; b_vector could be 2, 4, 8")


def test_nothing_is_refused_in_the_other_folders_or_of_the_wmma_families(libraries):
    assert ck_gen.check(libraries("gfx942")) == []
    assert ck_gen.check(libraries("gfx1201").select("family=wmma*")) == []


@pytest.mark.parametrize(
    ("family", "change", "rules"),
    [
        ("gemm_multi_d", {"m_xdl_per_wave": 99, "a_cluster": (8, 512, 1)}, ["tile", "transfer"]),
        ("gemm_multi_d", {"c_vectors": (4, 4)}, ["d-tensors"]),
        ("gemm_block_scale", {"k_per_scale": 512}, ["scale"]),
        ("gemm_block_scale", {"pipeline": "v4"}, ["pipeline"]),
        ("gemm_preshuffled", {"b_cluster": (99, 99, 99)}, []),  # B bypasses LDS
        ("gemm_preshuffled", {"b_vector": 32}, ["transfer"]),
        ("classic_gemm", {"pipeline": "v1", "prefetch_stages": 3}, ["pipeline"]),
        ("classic_conv_fwd", {"merged_groups": 3}, ["groups"]),
    ],
)
def test_the_rules_of_other_families(libraries, family, change, rules):
    kernel = libraries("gfx942").select(family=family).entries[0].typed
    assert [broken.rule for broken in kernel.vary(**change).violations(GPUS["gfx942"])] == rules


@pytest.mark.parametrize(
    ("asked", "change", "rule"),
    [
        *(
            ({"dtype": "f8/f8/bf16+mx"}, change, rule)
            for change, rule in [
                ({"padding": "MNKPadding"}, "layout"),
                ({"a_lds_extra": False}, "layout"),
                ({"a_cluster": (8, 32, 1)}, "transfer"),
                ({"m_xdl_per_shuffle": 1}, "shuffle"),
                ({"k_per_block": 128}, "k-pack"),
                ({"b_dtype": "f4"}, "instruction"),
                ({"preshuffle_b": True}, "layout"),
            ]
        ),
        ({"op": "moe", "dtype": "bf16+stage1"}, {"pipeline": "v2"}, "pipeline"),
        ({"op": "moe", "dtype": "bf16+stage1"}, {"a_cluster": (8, 16, 1)}, "transfer"),
        ({"op": "moe", "dtype": "bf16+stage2"}, {"d_dtypes": ("f32",)}, "d-tensors"),
        ({"op": "grouped_gemm", "dtype": "bf16"}, {"pipeline": "v5"}, "pipeline"),
    ],
)
def test_the_rules_for_language_models(asked, change, rule):
    kernel = ck_gen.derive(arch="gfx950", layout="rcr", tile="64x64", **asked)
    assert kernel.vary(**change).violations(GPUS["gfx950"])[0].rule == rule


@pytest.mark.parametrize("family", ["grouped_gemm", "gemm_mx"])
def test_the_rules_for_language_models_refuse_none_of_cks(of_family, family):
    catalog = of_family(family)
    assert [entry.id for entry in catalog if entry.typed.violations(catalog.gpu)] == []


def test_waves_that_load_a_tile_together_follow_any_layout(libraries):
    plainest = "pipeline=v1", "padding=Default", "dtype=f16", "layout=rcr", "ak1=8", "a_vector=8"
    kernel = libraries("gfx1201").select(*plainest, family="wmma_gemm").entries[0].typed
    turned = kernel.vary(a_layout="Col")
    assert turned.violations(GPUS["gfx1201"]) == []
    assert [broken.rule for broken in turned.violations(GPUS["gfx1100"])] == ["layout"]


def test_check_fails_if_it_checked_nothing(cli):
    stderr = cli("check", "--folder=gemm_b_scale", status=1).stderr
    assert "not checked" in stderr and "nothing was checked" in stderr
    assert "not checked" in cli("check", "--folder=gemm_b_scale", "--folder=gemm_universal").stderr


def test_what_cannot_run_is_warned_of_or_left_out(cli, source, tmp_path):
    file = source("G<64> fine;\nG<96> broken;")
    for _ in range(2):  # the second run has nothing to do
        stderr = cli("generate", file, "-o", tmp_path / "out").stderr
        assert "1 of 2 instances can't run on gfx942, and --runnable leaves them out" in stderr
    assert "can't run" not in cli("generate", file, "--runnable", "-o", tmp_path / "out").stderr
    (kept,) = ck_gen.load(tmp_path / "out")
    assert kept.typed.m_per_block == 64


def test_check_points_at_the_line(cli, source):
    file = source("G<64> fine;\nG<96> broken;")
    assert cli("check", file, status=1).stdout.startswith(f"{file}:8: error: m_per_block = 96 ")
    assert cli("check", source("G<64> fine;")).stdout == ""


@pytest.mark.parametrize(("arch", "least_wrong"), [("gfx942", 9), ("gfx1201", 0)])
def test_the_rules_agree_with_the_stored_verdicts(libraries, arch, least_wrong):
    library, rows = libraries(arch), mutations.stored(arch)
    refused = [row for row in rows if mutations.kernel_of(row, library).violations(library.gpu)]
    assert list(filter(mutations.works, refused)) == []
    assert sum(row["status"] == "ok" and mutations.fails(row) for row in refused) >= least_wrong
    failing = list(filter(mutations.fails, rows))
    assert sum(row in refused for row in failing) >= 0.95 * len(failing) > 0
