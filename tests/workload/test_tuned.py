import random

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
    table.write_text(table.read_text().replace("\n1,", "\n3,"))
    with pytest.raises(CkGenError, match=r":2: .*version 3.*upgrade"):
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


def test_cpp_and_python_look_up_the_same(cli, real, pinned, tmp_path):
    rng = random.Random(6)

    def sizes(ms):
        n, k = rng.choice([64, 1000, 1024, 57344]), rng.choice([64, 72, 2048, 8192])
        return rng.choice(ms), n, k, rng.choice([1, 1, 1, 4])

    runnable = real.select("dtype=bf16", "layout=rcr")
    listed = [GemmShape(*sizes([16, 128, 256, 4096]), rng.choice([1, 1, 2])) for _ in range(60)]
    rows = [r.shape for r in ck_gen.rank(runnable, listed) if r.candidates]
    lines = (",".join(map(str, shape.columns().values())) for shape in rows)
    (tmp_path / "shapes.csv").write_text("\n".join(["M,N,K,B,split_k", *lines]))
    options = ("--dtype", "bf16", "--layout", "rcr,ccr", "--format", "tuned")
    table = tmp_path / "tuned.csv"
    table.write_text(cli("select", "--shapes", tmp_path / "shapes.csv", *options, ck=pinned).stdout)
    cli("generate", "--tuned", table, "-o", tmp_path / "out", ck=pinned)
    tuned = ck_gen.load_tuned(table, real)
    assert {entry.id for entry in ck_gen.load(tmp_path / "out/manifest.json")} == tuned.ids

    (tmp_path / "main.cpp").write_text("""
        #include <iostream>
        #include "out/include/ck_gen/dispatch.hpp"
        int main() {
            std::string layout;
            for(int m, n, k, b; std::cin >> layout >> m >> n >> k >> b; std::cout << "\\n")
                if(auto choice = ck_gen::dispatch("bf16", layout, m, n, k, b))
                    std::cout << choice->id << " " << choice->split_k;
        }
    """)
    run("c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "main.cpp", cwd=tmp_path)
    ms = [1, 16, 72, 128, 192, 250, 256, 2176, 4096, 40000]
    asked = [(rng.choice(["rcr", "rcr", "ccr", "rrr"]), *sizes(ms)) for _ in range(3000)]
    answers = run(tmp_path / "a.out", input="\n".join(" ".join(map(str, row)) for row in asked))
    choices = [tuned.lookup(GemmShape(*row), "bf16", layout) for layout, *row in asked]
    assert answers.splitlines() == [" ".join(map(str, choice or ())) for choice in choices]
    assert {choice.id for choice in choices if choice} == tuned.ids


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
        ("1,8,64,3a9e,f16", "'3a9e' is no whole id"),
        (f"1,8,64,{PADDED},bf16", "is for f16 rcr, not for bf16 rcr"),
        (f"0,8,64,{PADDED},f16", "m must be from 1"),
    ],
)
def test_faulty_rows(mini, table, row, message):
    table.write_text(f"arch,M,N,K,id,dtype\ngfx942,{row}\ngfx942,1,8,64,{PADDED},FP16\n")
    (problem,) = ck_gen.check_tuned(table, mini)
    assert message in problem.message


def test_a_stored_version_2_table_has_products_and_convolutions(mini, tmp_path):
    tuned = ck_gen.load_tuned(ROOT / "fixtures/stored/tuned-v2.csv", mini)
    general, pointwise = (
        mini.select(f"conv={name}").entries[0].id for name in ("Default", "1x1P0")
    )
    gemm = GemmShape(100, 1024, 4096, dtype="f16", layout="rcr")
    layers = [ck_gen.ConvShape(n=4, c=c, k=128, image=(14, 7), filter=1) for c in (512, 1024)]
    chosen = [tuned.lookup(gemm, compute_units=units).id for units in (None, 80, 228)]
    chosen += [tuned.lookup(layer, "f16", "NHWC").id for layer in layers]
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


def test_aiters_table_is_converted_by_the_names_of_its_sources(cli, source, tmp_path):
    source("G<64> op;", "rowwise_64_v1_f32.cpp")
    source("G<128> op;", "rowwise_128_v1_f32.cpp")
    (table := tmp_path / "aiter.csv").write_text(
        "cu_num,M,N,K,kernelId,splitK,us,kernelName\n"
        "304,64,1024,4096,0,2,8.5,rowwise_64_v1\n"
        "80,64,1024,4096,1,0,20.5,rowwise_128_v1\n"
        "80,1,1024,4096,2,0,1,written_in_assembly\n"
    )
    result = cli("convert", table, tmp_path)
    assert "skipped 1 row" in result.stderr and "no such kernel" in result.stderr
    table.write_text(result.stdout)
    catalog = ck_gen.load(tmp_path, ck=MINI)
    tuned, shape = ck_gen.load_tuned(table, catalog), GemmShape(64, 1024, 4096)
    choices = [tuned.lookup(shape, "f32", "rcr", compute_units=units) for units in (304, 80)]
    assert [(catalog[id_].typed.m_per_block, parts) for id_, parts in choices] == [
        (64, 4),
        (128, 1),
    ]


def test_a_shape_that_leaves_its_output_open_finds_its_own_row(mini, tmp_path):
    shape = GemmShape(256, 256, 8192, dtype="fp8", layout="rcr")
    (tmp_path / "t.csv").write_text(ck_gen.tuned_csv(mini, ck_gen.rank(mini, [shape])))
    table = ck_gen.load_tuned(tmp_path / "t.csv", mini)
    (_, entry), *_ = table.rows
    assert table.lookup(shape).id == entry.id
    with pytest.raises(CkGenError, match="tuned takes one file"):
        ck_gen.generate(mini, tmp_path / "out", tuned=[tmp_path / "t.csv"])
