import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError, GemmShape
from tools.support.paths import MINI, ROOT
from tools.support.toolchain import run

STORED = ROOT / "fixtures/stored/tuned-v1.csv"
SMALL, LARGE, PADDED = "3a9e4a49d238", "a55740cf9837", "3af1671f925a"


@pytest.fixture
def table(tmp_path):
    (file := tmp_path / "tuned.csv").write_text(STORED.read_text())
    return file


@pytest.mark.parametrize(
    ("sizes", "choice"),
    [
        ((64, 1024, 4096), (SMALL, 2)),
        ((100, 1024, 4096), (SMALL, 2)),
        ((3000, 1024, 4096), (LARGE, 1)),
        ((64, 1024, 1000), (PADDED, 1)),
        ((64, 1023, 4096), None),
    ],
)
def test_a_stored_version_1_table_gives_exact_nearest_and_fallback(mini, sizes, choice):
    assert ck_gen.load_tuned(STORED, mini).lookup(GemmShape(*sizes), "f16", "rcr") == choice


def test_the_cache_follows_the_file_and_nothing_else(mini, table):
    first = ck_gen.load_tuned(table, mini)
    assert ck_gen.load_tuned(table, mini) is first
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        first.rows = ()
    table.write_text(table.read_text().replace(LARGE, PADDED))
    assert ck_gen.load_tuned(table, mini).ids == {SMALL, PADDED}


def test_check_names_each_faulty_row(cli, table):
    cli("check", table)
    rows = ["1,8,64,,,ffffffffffff", f"1,8,65,,,{LARGE}", f"64,1024,4096,,,{LARGE}"]
    table.write_text(table.read_text() + "".join(f"1,gfx950,{row}\n" for row in rows[:2]))
    table.write_text(table.read_text() + f"1,gfx942,{rows[2]}\n")
    unknown, unsupported, conflict = cli("check", table, status=1).stdout.splitlines()
    assert unknown.startswith(f"{table}:5: error: no instance has the id 'ffffffffffff'")
    assert unsupported.startswith(f"{table}:6: error: the instance can't run 1x8x65: K = 65")
    assert conflict.startswith(f"{table}:7: error: line 2 makes another choice")


def test_a_newer_table_is_refused(mini, table):
    table.write_text(table.read_text().replace("\n1,", "\n4,"))
    with pytest.raises(CkGenError, match=r":2: .*version 4.*upgrade"):
        ck_gen.load_tuned(table, mini)


@given(st.data())
def test_no_damage_gives_a_traceback(mini, table, data):
    content = STORED.read_bytes()
    place = data.draw(st.integers(0, len(content)))
    table.write_bytes(content[:place] + data.draw(st.binary(max_size=3)) + content[place + 1 :])
    try:
        assert ck_gen.load_tuned(table, mini).ids <= {SMALL, LARGE, PADDED}
    except CkGenError as error:
        assert error.location.file == str(table)


def test_dispatch_knows_a_pipeline_that_takes_its_steps_in_pairs(libraries, tmp_path):
    paired = "pipeline=v2", "dtype=f16", "layout=rcr", "padding=Default", "tile=128x128x32"
    catalog = libraries("gfx942").select(*paired, family="classic_gemm")
    (tmp_path / "t.csv").write_text(f"arch,M,N,K,id\ngfx942,*,*,*,{catalog.entries[0].id}\n")
    tuned = ck_gen.load_tuned(tmp_path / "t.csv", catalog)
    ck_gen.generate(catalog, tmp_path / "out", tuned=tuned)
    (tmp_path / "main.cpp").write_text("""
        #include <iostream>
        #include "out/include/ck_gen/dispatch.hpp"
        int main() {
            for(int k : {32, 64, 96, 128})
                std::cout << !!ck_gen::dispatch("f16", "rcr", 128, 128, k);
        }
    """)
    run("c++", "-std=c++17", "main.cpp", cwd=tmp_path)
    served = [bool(tuned.lookup(GemmShape(128, 128, k), "f16", "rcr")) for k in (32, 64, 96, 128)]
    assert (run(tmp_path / "a.out"), served) == ("0101", [False, True, False, True])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,8,64,3a9e,f16", "'3a9e' is not a whole id"),
        (f"1,8,64,{PADDED},bf16", "is for f16 rcr, not for bf16 rcr"),
        (f"0,8,64,{PADDED},f16", "m must be from 1"),
    ],
)
def test_faulty_rows(mini, table, row, message):
    table.write_text(f"arch,M,N,K,id,dtype\ngfx942,{row}\ngfx942,1,8,64,{PADDED},FP16\n")
    (problem,) = ck_gen.check_tuned(table, mini)
    assert message in problem.message


def test_a_stored_version_2_table_has_gemms_and_convolutions(mini, tmp_path):
    tuned = ck_gen.load_tuned(ROOT / "fixtures/stored/tuned-v2.csv", mini)
    general, pointwise = (
        mini.select(f"conv={name}").entries[0].id for name in ("Default", "1x1P0")
    )
    gemm = GemmShape(100, 1024, 4096, dtype="f16", layout="rcr")
    layers = [ck_gen.ConvShape(n=4, c=c, k=128, image=(14, 7), filter=1) for c in (512, 1024)]
    chosen = [tuned.lookup(gemm, compute_units=units).id for units in (None, 80, 228)]
    chosen += [tuned.lookup(layer, "f16", "NHWC").id for layer in layers]
    assert tuned.lookup(layers[0], "f16", "NHWGC").id == pointwise
    assert chosen == [SMALL, LARGE, SMALL, pointwise, general]

    ck_gen.generate(mini, tmp_path / "out", tuned=tuned)
    (tmp_path / "main.cpp").write_text("""
        #include <iostream>
        #include "out/include/ck_gen/dispatch.hpp"
        int main() {
            for(int units : {0, 80, 228})
                std::cout << ck_gen::dispatch("f16", "rcr", 100, 1024, 4096, 1, units)->id << ' ';
            for(int c : {512, 1024}) {
                const ck_gen::Convolution layer{1, 4, c, 128, {14, 7}, {1, 1}, {1, 1}, {}, {1, 1}};
                std::cout << ck_gen::dispatch("f16", "NHWGC/GKYXC/NHWGK", layer).front() << ' ';
            }
        }
    """)
    run("c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "main.cpp", cwd=tmp_path)
    assert run(tmp_path / "a.out").split() == chosen


def test_version_3_says_the_same_with_ops_and_origins(mini):
    old, new = (ck_gen.load_tuned(ROOT / f"fixtures/stored/tuned-v{n}.csv", mini) for n in (2, 3))
    assert old == new and len(new.rows) == 5


def test_a_stored_row_opens_where_its_type_is_now_more_exact(gemm, table, caplog):
    permuted = [gemm.vary(permute_b=True, k_per_block=k) for k in (64, 128)]
    coarse = gemm.vary(a_compute_dtype="f8_fnuz", b_compute_dtype="f8_fnuz")
    catalog = ck_gen.load(*permuted, coarse, ck=MINI)
    old_types = {e.id: "f16+permute_b" if e.typed.permute_b else "f16" for e in catalog}
    rows = [f"1,gfx942,256,256,1024,{id_},{dtype},rcr\n" for id_, dtype in old_types.items()]
    table.write_text("version,arch,M,N,K,id,dtype,layout\n" + "".join(rows))

    tuned, shape = ck_gen.load_tuned(table, catalog), GemmShape(256, 256, 1024, layout="rcr")
    new_types = "f16+permute_b64", "f16+permute_b128", "f16+f8"
    assert [catalog[tuned.lookup(shape, each).id].typed for each in new_types] == [
        *permuted,
        coarse,
    ]
    assert tuned.lookup(shape, "f16") is None
    assert "the type f16 is now f16+f8; look the row up by that" in caplog.text


def test_a_stored_row_with_a_permuted_row_major_b_is_passed_over(gemm, table, caplog):
    catalog = ck_gen.load(gemm.vary(permute_b=True, b_layout="Row"), ck=MINI)
    table.write_text(f"arch,M,N,K,id\ngfx942,256,256,1024,{catalog.entries[0].id}\n")
    (row,) = ck_gen.load_tuned(table, catalog).rows
    assert "b_layout could be Col" in row.refusal.message
    assert "lookups pass over this row" in caplog.text


def test_aiters_table_is_converted_by_the_names_of_its_sources(cli, source, tmp_path):
    source("G<64> op;", "rowwise_64_v1_f32.cpp")
    source("G<128> op;", "rowwise_128_v1_f32.cpp")
    source("G<64> op;", "rowwise_128_v1_small.cpp")
    (table := tmp_path / "aiter.csv").write_text(
        "cu_num,M,N,K,kernelId,splitK,us,kernelName\n"
        "304,64,1024,4096,0,2,8.5,rowwise_64_v1\n"
        "80,64,1024,4096,1,0,20.5,rowwise_128_v1\n"
        "80,1,1024,4096,2,0,1,written_in_assembly\n"
        "80,2,1024,4096,3,0,1,a8w8_cktile_192x256x128\n"
        "80,3,1024,4096,0,7,1,rowwise_64_v1\n"
    )
    result = cli("convert", table, tmp_path)
    assert "skipped 1 row" in result.stderr and "no such kernel" in result.stderr
    assert "its kernel is of CK-Tile" in result.stderr
    assert "K = 4096 is not a multiple of split_k * k_per_block = 128 * 64" in result.stderr
    table.write_text(result.stdout)
    catalog = ck_gen.load(tmp_path, ck=MINI)
    tuned, shape = ck_gen.load_tuned(table, catalog), GemmShape(64, 1024, 4096)
    choices = [tuned.lookup(shape, "f32", "rcr", compute_units=units) for units in (304, 80)]
    assert [(catalog[id_].typed.m_per_block, parts) for id_, parts in choices] == [
        (64, 4),
        (128, 1),
    ]


def test_tuned_takes_one_file_for_all_gpus(mini, tmp_path):
    with pytest.raises(CkGenError, match="tuned takes one file"):
        ck_gen.generate(mini, tmp_path / "out", tuned=[tmp_path / "t.csv"])
