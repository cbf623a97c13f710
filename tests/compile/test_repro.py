import pytest

import ck_gen
from ck_gen import CkGenError
from tools.support.paths import MINI


def test_the_instance_text_is_the_librarys(cli, mini, tmp_path):
    entry = mini.select(family="batched_gemm").entries[0]
    text = cli("repro", entry.id, "--size", "128x256x512x3").stdout
    ck_gen.generate(mini.select(ids=entry.id), tmp_path)
    (shard,) = tmp_path.glob("src/*/*.cpp")
    assert shard.read_text().partition("\nusing ")[2].partition(";")[0] in text
    assert "K = 512;\n    const index_t B = 3;" in text


@pytest.mark.parametrize(
    ("size", "message"),
    [("B=2", "unknown size 'B'"), ("M=0", "can't be 0"), ("big", "write a size as M=")],
)
def test_wrong_sizes(gemm, size, message):
    catalog = ck_gen.load(gemm, ck=MINI)
    with pytest.raises(CkGenError, match=message):
        ck_gen.reproducer(catalog, catalog.entries[0].id, size)
