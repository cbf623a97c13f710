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


def test_check_points_at_the_line(cli, source):
    file = source("G<64> fine;\nG<96> broken;")
    assert cli("check", file, status=1).stdout.startswith(f"{file}:8: error: m_per_block = 96 ")
    assert cli("check", source("G<64> fine;")).stdout == ""


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_the_rules_agree_with_the_stored_verdicts(libraries, arch):
    library, rows = libraries(arch), mutations.stored(arch)
    refused = [row for row in rows if mutations.kernel_of(row, library).violations(library.gpu)]
    assert list(filter(mutations.works, refused)) == []
    failing = list(filter(mutations.fails, rows))
    assert sum(row in refused for row in failing) >= 0.95 * len(failing) > 0
