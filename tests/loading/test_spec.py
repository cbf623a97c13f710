import codecs
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError
from ck_gen.ck.gpus import GPUS
from ck_gen.loading.spec import Spec
from tools.support.paths import MINI, ROOT

SPEC = (ROOT / "fixtures/stored/spec-v1.toml").read_text()


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "s.toml").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return ck_gen.load(tmp_path / "s.toml", ck=MINI)

    return load


def test_invalid_combinations_are_pruned_and_counted(load, caplog):
    caplog.set_level(logging.INFO)
    catalog = load(SPEC)
    kept = {(e.typed.k_per_block, e.typed.pipeline, e.typed.scheduler) for e in catalog}
    assert kept == {(64, "v1", "Intrawave"), (64, "v1", "Interwave"), (64, "v3", "Intrawave")}
    assert len(catalog.rejections) == 5
    assert "pruned 5 of 8: 3 by lds, 2 by pipeline" in caplog.text
    assert "such as: pipeline = v3 has no scheduler = Interwave" in caplog.text


def test_a_base_can_be_an_id_with_changes(load, mini):
    (base,) = mini.select("dtype=f16", "pipeline=v1", "padding=Default")
    head = 'version = 1\nfamily = "universal_gemm"\n'
    assert list(load(f'{head}base = "{base.id}"')) == [base]
    (changed,) = load(f'{head}[base]\nid = "{base.id}"\nc_dtype = "bf16"')
    assert changed.typed == base.typed.vary(c_dtype="bf16")


def test_a_base_of_another_family_gives_its_tile(load, mini):
    head = 'version = 1\nfamily = "batched_gemm"\n[base]\nid = "a55740cf9837"\n'
    (batched,) = load(f"{head}c_vectors = [8]")
    assert batched.typed.tile_sizes() == mini["a55740cf9837"].typed.tile_sizes()
    with pytest.raises(CkGenError, match="needs a value for c_vectors"):
        load(head)


def test_a_header_is_found_beside_the_spec(load, tmp_path):
    (tmp_path / "gain.hpp").write_text("namespace my { struct Gain {}; }")
    catalog = load(SPEC.replace("[base]", '[base]\nincludes = ["gain.hpp"]\nc_op = "my::Gain"'))
    ck_gen.generate(catalog, tmp_path / "out")
    (shard,) = tmp_path.glob("out/src/*/*.cpp")
    assert f'#include "{tmp_path}/gain.hpp"' in shard.read_text()


def test_a_sweep_keeps_one_of_the_values_that_ck_ignores(load):
    head = 'version = 1\nfamily = "universal_gemm"\nbase = "d06124945d80"\n[sweep]\n'
    swept = load(f"{head}n_xdl_per_wave = [1, 2, 4]")
    assert [entry.typed.n_xdl_per_wave for entry in swept] == [2]
    # A table of an earlier release may name one of the others.
    (other,) = load(f"{head}n_xdl_per_wave = [4]")
    assert swept[other.id] == swept.entries[0]


def test_as_editors_save_it(load):
    windows = SPEC.replace("\n", "\r\n") + "# café"
    assert load(codecs.BOM_UTF8 + windows.encode()) == load(windows.encode("latin-1")) == load(SPEC)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 3", "upgrade ck-gen"),
        ("[sweep]", "[sweeps]", "did you mean 'sweep'"),
        ('"universal_gemm"', '"universal"', "did you mean 'universal_gemm'"),
        ("pipeline =", "pipelin =", "did you mean 'pipeline'"),
        ('"v3"', '"v33"', "did you mean 'v3'"),
        ("ak1 = 8", "ak1 = 'eight'", "ak1 must be an integer"),
        ("[64, 256]", "64", "needs a list"),
        ("block_size = 256", "block_size = = 256", "not valid TOML"),
    ],
)
def test_errors_name_their_line(load, old, new, message):
    with pytest.raises(CkGenError, match=message) as raised:
        load(SPEC.replace(old, new))
    assert raised.value.location.line == SPEC[: SPEC.index(old)].count("\n") + 1


def test_a_huge_sweep_is_refused_before_any_work(tmp_path):
    (tmp_path / "s.toml").write_text(SPEC.replace("[64, 256]", str(list(range(1, 20_001)))))
    with pytest.raises(CkGenError, match="80,000 combinations; the limit is 50,000"):
        ck_gen.load(tmp_path / "s.toml", ck="nowhere")


@given(
    st.integers(0, len(SPEC.splitlines()) - 1),
    st.sampled_from(
        ["0", "-1", "[]", "[[]]", "{}", "1.5", "true", "'x'", "1979-05-27", "[0, 0, 0]", "[{a=1}]"]
    ),
)
def test_no_wrong_value_gives_a_traceback(tmp_path, line, value):
    lines = SPEC.splitlines()
    lines[line] = f"{lines[line].partition('=')[0].strip('[]')} = {value}"
    (tmp_path / "s.toml").write_text("\n".join(lines))
    try:
        assert Spec(tmp_path / "s.toml").expand(GPUS["gfx942"], lambda _: None)
    except CkGenError as error:
        assert error.location.file.endswith("s.toml")


TABLE = (
    SPEC.partition("[sweep]")[0]
    + """[table]
columns = ["k_per_block", "pipeline", "c_cluster"]
rows = [
    [64, "v1", [1, 32, 1, 8]],  # a comment with [ and "
    # [32, "v1", [1, 32, 1, 8]],
    [
        256, "v3", [1, 32, 1, 8],
    ],
]
"""
)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def test_each_row_is_kept_and_check_names_its_line(load):
    catalog = load(TABLE)
    (problem,) = ck_gen.check(catalog)
    assert (len(catalog), problem.rule) == (2, "lds")
    assert problem.location.line == line_of(TABLE, '256, "v3') - 1


def test_rows_can_be_swept(load):
    catalog = load(
        TABLE.replace("256, ", "64, ") + '[sweep]\nscheduler = ["Intrawave", "Interwave"]'
    )
    assert (len(catalog), len(catalog.rejections)) == (3, 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('[64, "v1", ', "[64, ", "this row has 2 values for 3 columns"),
        ('[64, "v1"', '[64, "v11"', "did you mean 'v1'"),
        ('[\n        256, "v3"', '[\n        "x", "v3"', "k_per_block must be an integer"),
        ('"k_per_block", "pipeline"', '"k_per_blok", "pipeline"', "did you mean 'k_per_block'"),
        ("[table]\ncolumns", "[table]\nfields", "takes columns and rows"),
    ],
)
def test_errors_in_a_table_name_their_line(load, old, new, message):
    with pytest.raises(CkGenError, match=message) as raised:
        load(TABLE.replace(old, new))
    assert raised.value.location.line == line_of(TABLE, old)


TILES = (ROOT / "fixtures/stored/spec-v2.toml").read_text()


def test_a_sweep_derives_each_tile_and_says_why_one_is_missing(load, caplog):
    catalog = load(TILES.replace('"48x80x32"', '"48x80x32", "100x128x64"'))
    assert catalog == load(TILES)
    assert {entry.typed.m_per_block for entry in catalog} == {48, 128, 192}
    assert (len(catalog), ck_gen.check(catalog)) == (3, [])
    assert "for tile = 100x128x64, no instance exists: m_per_block = 100" in caplog.text


def test_from_version_2_on_what_depends_on_a_change_is_derived(load):
    spec = 'family = "universal_gemm"\n[base]\nid = "d06124945d80"\nm_per_block = 48'
    (derived,) = load(f"version = 2\n{spec}")
    assert derived.typed.m_xdl_per_wave == 3
    with pytest.raises(CkGenError, match="with version = 2, what depends on a change is derived"):
        load(f"version = 1\n{spec}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('dtype = "f16"', 'dtype = "f17"', "dtype must start like bf16"),
        ('layout = "rcr"', 'layuot = "rcr"', "did you mean 'layout'"),
        ('tile = ["', 'tile = ["12", "', "tile must be like"),
    ],
)
def test_errors_in_short_keys_name_their_line(load, old, new, message):
    with pytest.raises(CkGenError, match=message) as raised:
        load(TILES.replace(old, new))
    assert raised.value.location.line == line_of(TILES, old)
