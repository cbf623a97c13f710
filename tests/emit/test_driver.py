import pytest

import ck_gen
from ck_gen import CkGenError
from ck_gen.emit.driver import driver_source
from ck_gen.emit.sizes import shape_for
from tools.support.paths import MINI


def test_the_instance_text_is_the_librarys(cli, mini, tmp_path):
    entry = mini.select(family="batched_gemm").entries[0]
    text = cli("repro", entry.id, "--size", "128x256x512x3").stdout
    ck_gen.generate(mini.select(ids=entry.id), tmp_path)
    (shard,) = tmp_path.glob("src/*/*.cpp")
    assert shard.read_text().partition("\nusing ")[2].partition(";")[0] in text
    assert 'default_problem = "M=128,N=256,K=512,B=3,split_k=1";' in text


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("B=2", "unknown size 'B'"),
        ("M=0", "m must be from 1"),
        ("big", "write a size as MxNxK"),
        ("M=2x3", "M is one number"),
        ("1x2x3,M=4", "M is given twice"),
        ("K=4294967296", "k must be from 1 to"),
    ],
)
def test_wrong_sizes(gemm, size, message):
    catalog = ck_gen.load(gemm, ck=MINI)
    with pytest.raises(CkGenError, match=message):
        ck_gen.reproducer(catalog, catalog.entries[0].id, size)


@pytest.mark.parametrize(
    "size", ["64x32x512,split_k=2", " 64,32,512 split_k=2", "split_k=2,M=64,N=32,K=512,"]
)
def test_ways_to_write_a_size(gemm, size):
    assert shape_for(gemm, size) == ck_gen.GemmShape(64, 32, 512, split_k=2)


def test_a_convolution_takes_a_size_for_each_axis_or_one_for_all(mini):
    kernel = mini.select(family="grouped_conv_fwd").entries[0].typed
    shape = shape_for(kernel, "image=14x7,filter=3,pad=0")
    assert (shape.image, shape.filter, shape.output) == ((14, 7), (3, 3), (12, 5))
    with pytest.raises(CkGenError, match="must have 2 axes, not 3"):
        shape_for(kernel, "image=4x4x4")


def test_instances_of_one_interface_share_a_driver(mini):
    alike = mini.select("dtype=f16", "layout=rcr", family="universal_gemm")
    assert len(alike) > 1 == len({driver_source(entry, mini.gpu) for entry in alike})


def test_repro_replaces_only_an_earlier_reproducer(cli, mini, tmp_path):
    command = "repro", mini.entries[0].id, "-o", tmp_path / "file"
    cli(*command)
    cli(*command)
    (tmp_path / "file").write_text("arch,M,N,K,id\n")
    assert "is not a reproducer" in cli(*command, status=1).stderr
    assert (tmp_path / "file").read_text() == "arch,M,N,K,id\n"
