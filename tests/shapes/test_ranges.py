import pytest

import ck_gen
from ck_gen import CkGenError


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "s.csv").write_text(text)
        return ck_gen.read_shapes(tmp_path / "s.csv")

    return read


@pytest.mark.parametrize(
    ("cell", "sizes"),
    [
        ("1..16", [1, 2, 4, 8, 16]),
        ("3 .. 20", [3, 6, 12, 20]),
        ("1…4", [1, 2, 4]),
        ("8..30:8", [8, 16, 24, 30]),
        ('"1, 24, 100"', [1, 24, 100]),
        ('"[16,384]"', [16, 384]),
        ("1 2 4", [1, 2, 4]),
        ("1|2..8|2", [1, 2, 4, 8]),
        ("16.0", [16]),
    ],
)
def test_each_size_is_a_shape_with_the_rows_other_cells(read, cell, sizes):
    shapes = read(f"name,M,N,K,calls\nup,{cell},64,32,3")
    assert [shape.m for shape in shapes] == sizes
    assert {(shape.name, shape.n, shape.calls) for shape in shapes} == {("up", 64, 3)}


def test_tokens_of_experts_and_batches_of_images(read):
    assert [s.tokens for s in read("token,model_dim,inter_dim,expert,topk\n1..2,8,8,4,2")] == [1, 2]
    assert [shape.n for shape in read("N,C,K,W,X\n1..2,8,8,4,1")] == [1, 2]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        *((cell, "one number or two") for cell in ('"16,384"', "1..16 384", '"1,5"', '"1, 2,560"')),
        *((cell, "must be a size") for cell in ("1-16", "0..4", "[]")),
        ("16..1", "its smaller end"),
        ("1..2000000000:1", "at most 10,000"),
        ("1..4000000000", "m must be from 1"),
    ],
)
def test_a_cell_that_is_ambiguous_or_too_large_is_refused(read, cell, message):
    with pytest.raises(CkGenError, match=f"s.csv:2: .*{message}"):
        read(f"M,N,K\n{cell},64,32")


def test_names_are_saved(read):
    (shape,) = read(ck_gen.shapes_csv(read('name,M,N,K\n"a, b",1,2,3')))
    assert shape.name == "a, b"


def test_columns_that_a_row_doesnt_use_are_still_ignored(read):
    assert len(read("M,N,K,token,name,Name\n1,2,3,1 2 3,a,b\n1,2,4,<eos>,a,b")) == 2
