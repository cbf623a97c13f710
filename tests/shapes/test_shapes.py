import codecs
import gzip
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ck_gen import CkGenError, ConvShape, GemmShape, read_shapes, shapes_csv
from tools.support.measured import configs

CLEAN = "M,N,K,B\n1,4096,512,\n64,100,7168,8\n"
SHAPES = [GemmShape(1, 4096, 512), GemmShape(64, 100, 7168, batch=8)]


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "shapes.csv"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_shapes(file)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        f"Größen, Stand März\n\n{CLEAN}".encode("latin-1"),
        "sep=;\n" + CLEAN.lower().replace(",", ";") + ";;;\n",
        CLEAN.replace(",", ", ").replace("\n", "\n\n").replace("4096", '"4096.0"'),
        "k,note,b,n,m\n512,first,,4096,1\n# then\nk,note,b,n,m\n7168,,8,100,64",
        f"# columns: B,M,N,K\n# {CLEAN}",
        "name,M,N,K,batch_size\n#1 qkv,1,4096,512,1\n#2 out,64,100,7168,8\nTotal,65,4196,7680,9",
        "M,N,K,B\n1,4096,512\n64,100,7168,8\n",
    ],
)
def test_as_people_save_them(read, content):
    assert read(content) == SHAPES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("M,N\n1,2\n", "found no header row with the columns M, N, K"),
        ("M,N,K\n", "lists no shape"),
        ("M,N,K\n1,2,3\n1,2\n", ":3: K must be a whole number in digits, but is empty"),
        ("M,N,K\n1,4,096,3\n", ":2: this row has 4 cells"),
        ("M;N;K\n1;4.000;3\n", ":2: N must be a size such as .*, not '4.000'"),
        ("M,N,K\n0,2,3\n", ":2: m must be from 1 to"),
        ("M,N,K,k\n1,2,3,4\n", ":2: two columns are named K"),
        ('M,N,K\n1,2,"3\n', "not valid CSV"),
        ("N,C,K,W,X\n1,8,8,2,3\n", ":2: the filter is larger"),
        ("N,C,K,Hi,W,Y,X\n1,8,8,9,9,3,3\n", ":2: H must be"),
        ("N,C,K,W,X,padding\n1,8,8,9,3,1\n", "unknown column 'padding'; did you mean 'pad"),
        ("M,N,K,note\n4,096,128,256\n", "not '096'"),
        ("M,N,K\n#REF!,2,3\n", "not '#REF!'"),
        (b"PK\3\4\0\0", "workbook.* save it as CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged or cut short"),
    ],
)
def test_errors(read, content, message):
    with pytest.raises(CkGenError, match=message):
        read(content)


def test_convolutions(read):
    shapes = read("N,C,K,H,W,Y,X,stride,pad\n8,64,128,56,28,3,3,2x1,1\n1,8,8,,9,,1,,\n")
    assert shapes == [
        ConvShape(n=8, c=64, k=128, image=(56, 28), filter=3, stride=(2, 1), pad=1),
        ConvShape(n=1, c=8, k=8, image=9, filter=1),
    ]
    assert read("M,N,C,K,H,W,Y,X,stride_h,pad\n1,8,64,128,56,28,3,3,2,1\n") == shapes[:1]
    assert shapes[0].gemms == ((8 * 28 * 28, 128, 64 * 9, 1),)


def test_both_kinds_in_one_table(read):
    assert read("M,N,K,C,W,X,group\n32,1000,2048,,,,\n,32,64,16,56,3,4\n") == [
        GemmShape(32, 1000, 2048),
        ConvShape(n=32, k=64, c=16, image=56, filter=3, groups=4),
    ]


def test_aiters_files(pinned):
    files = sorted(configs(pinned).rglob("*untuned*gemm*.csv"))
    assert len(files) > 10
    for file in files:
        assert len(read_shapes(file)) == len(re.findall(r"(?m)^ *\d", file.read_text()))


@given(st.integers(0, len(CLEAN)), st.binary(max_size=6))
def test_no_damage_gives_a_traceback(read, place, junk):
    try:
        shapes = read(CLEAN[:place].encode() + junk + CLEAN[place:].encode())
    except CkGenError as error:
        assert error.location.file.endswith("shapes.csv")
    else:
        assert set(shapes) & set(SHAPES)


def test_the_column_op(read):
    table = "op,N,C,K,W,X\n,1,8,8,9,3\nconv_bwd_weight,1,8,8,9,3\n"
    assert [shape.op for shape in read(table)] == ["conv_fwd", "conv_bwd_weight"]
    assert read(shapes_csv(read(table))) == read(table)
    with pytest.raises(CkGenError, match=r":3: unknown op 'conv_bwd_wieght'; did you mean"):
        read(table.replace("weight", "wieght"))


@pytest.mark.parametrize(("cell", "layout"), [("TN", "rcr"), ("nn", "rrr"), ("NT", "crr")])
def test_a_layout_as_blas_writes_it(read, cell, layout):
    assert read(f"M,N,K,layout\n1,2,3,{cell}")[0].layout == layout


@pytest.mark.parametrize(
    ("name", "columns", "cells", "dtype"),
    [
        ("a8w8_untuned.csv", ",q_dtype_w", ",torch.int8", "i8/i8/bf16+rowwise"),
        ("t.csv", ",dtype,q_dtype_w", ",torch.float16,fp8", "f8/f8/f16+rowwise"),
        ("a8w8_blockscale_untuned.csv", "", "", "f8/f8/bf16+scale1x128x128"),
        ("t.csv", ",dtype,bias", ",f16,None", "f16"),
        ("t.csv", ",bias", ",True", "+bias"),
    ],
)
def test_what_aiters_columns_and_names_say(tmp_path, name, columns, cells, dtype):
    (tmp_path / name).write_text(f"M,N,K{columns}\n1,2,3{cells}")
    assert read_shapes(tmp_path / name)[0].dtype == dtype
