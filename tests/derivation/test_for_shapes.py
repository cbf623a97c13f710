"""Shapes that CK's library can't run, and the tables that remember what was derived for them."""

import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError, ConvShape, GemmShape
from ck_gen.ck.gpus import GPUS
from ck_gen.derivation import waves
from ck_gen.derivation.registers import may_spill
from ck_gen.tuning.ranking import Ranker
from tools.support.paths import MINI, ROOT

SERVED = GemmShape(256, 256, 4096, dtype="f16", layout="rcr")
ODD = GemmShape(100, 50257, 768, dtype="f16", layout="rcr")
BIASED = GemmShape(64, 64, 256, batch=2, dtype="bf16+bias+Gelu", layout="rrr")


def candidates(shape, *others, **options):
    catalog = ck_gen.load(ck=MINI, shapes=[shape, *others], **options)
    return ck_gen.rank(catalog, [shape])[0].candidates


@pytest.fixture
def shapes(tmp_path):
    (file := tmp_path / "shapes.csv").write_text(ck_gen.shapes_csv([SERVED, ODD, BIASED]))
    return file


def test_only_a_shape_that_nothing_runs_gets_derived_instances():
    assert {entry.is_derived for entry in candidates(SERVED, ODD, BIASED)} == {False}
    assert {(e.is_derived, e.family) for e in candidates(ODD)} == {(True, "universal_gemm")}
    assert {entry.family for entry in candidates(BIASED)} == {"batched_gemm"}
    assert candidates(ODD, derive="never") == ()


def test_vectors_are_the_widest_that_the_sizes_allow_whatever_other_shapes_need():
    shape = GemmShape(512, 1002, 4100, dtype="f16", layout="rcr")
    alone = candidates(shape)
    assert {(e.typed.a_vector, e.typed.b_vector, e.typed.c_vector) for e in alone} == {(4, 4, 2)}
    assert candidates(shape, ODD, GemmShape(7, 7, 7, dtype="f16", layout="rcr")) == alone


@pytest.mark.parametrize(
    ("arch", "dtype", "tile", "spilled"),
    [
        ("gfx942", "f8/f8/bf16+rowwise+bias", "256x128x64", True),
        ("gfx942", "f8/f8/bf16+rowwise+bias", "128x128x128", True),
        ("gfx942", "f8/f8/bf16+rowwise+bias", "128x128x64", False),
        ("gfx942", "f16+bias+Gelu", "128x128x64", False),
        ("gfx1201", "f16+bias+Gelu", "128x128x64", True),
        ("gfx1201", "f8/f8/bf16+rowwise+bias", "128x64x64", False),
        ("gfx1100", "bf16", "128x128x32", True),
        ("gfx1100", "i8/i8/i32", "80x32x64", True),
    ],
)
def test_the_estimate_of_registers_agrees_with_clang_19(arch, dtype, tile, spilled):
    kernel = ck_gen.derive(dtype=dtype, layout="rcr", tile=tile, pipeline="v3", arch=arch)
    assert may_spill(kernel, GPUS[arch]) == spilled


def test_always_adds_tiles_that_ck_lacks():
    own, both = candidates(SERVED), candidates(SERVED, derive="always")
    added = both[len(own) :]
    assert both[: len(own)] == own
    assert [entry.is_derived for entry in added] == [True] * 5
    assert len(candidates(ODD, derive="always")) == 10
    assert not any(e.typed.tile_sizes() == o.typed.tile_sizes() for e in added for o in own)


def test_a_source_of_the_user_gets_nothing_unasked():
    source = ROOT / "fixtures/sources/universal_gemm.cpp"
    assert len(ck_gen.load(source, ck=MINI, shapes=[ODD])) == 1
    assert len(ck_gen.load(source, ck=MINI, shapes=[ODD], derive="always")) > 1
    with pytest.raises(CkGenError, match="choose from missing, always, never"):
        ck_gen.load(ck=MINI, derive=True)


def test_each_output_marks_them(cli, shapes):
    ranked = json.loads(cli("select", "--shapes", shapes, "--top=1", "--format=json").stdout)
    assert [row["candidates"][0]["derived"] for row in ranked["shapes"]] == [False, True, True]
    table = cli("select", "--shapes", shapes, "--top=1", "--format=csv").stdout
    assert [row["derived"] for row in csv.DictReader(table.splitlines())] == ["", "yes", "yes"]
    assert cli("select", "--shapes", shapes, "--top=1").stdout.count("  derived  ") == 2
    assert "V3), derived" in cli("list", "--shapes", shapes).stdout
    assert "--always-derive" in cli("select", "--shapes", shapes, "--no-derived", status=1).stderr


def test_the_family_and_the_layout_of_the_command_line_are_derived(cli, tmp_path):
    (file := tmp_path / "open.csv").write_text("M,N,K\n64,64,64\n")
    choice = ("--dtype=f32", "--layout=ccr", "--family=batched_gemm", "--format=json")
    (row,) = json.loads(cli("select", "--shapes", file, *choice).stdout)["shapes"]
    assert {each["name"][:20] for each in row["candidates"]} == {"batched_gemm_f32_ccr"}


def test_a_library_brings_its_epilogue_and_its_manifest_keeps_the_mark(cli, shapes, tmp_path):
    cli("generate", "--shapes", shapes, "-o", tmp_path / "out")
    assert "struct AddGelu" in (tmp_path / "out/include/ck/gen/epilogues.hpp").read_text()
    again = ck_gen.load(tmp_path / "out")
    assert {entry.is_derived for entry in again.select(family="batched_gemm")} == {True}
    fused = again.select(family="batched_gemm").entries[0].id
    program = ck_gen.reproducer(again, fused, ck=MINI)
    assert "struct AddGelu" in program
    assert "ck/gen/epilogues.hpp" not in program


def test_a_table_outlasts_a_change_to_the_derivation(cli, shapes, tmp_path, monkeypatch):
    spec, table, of_spec = (tmp_path / name for name in ("s.toml", "tuned.csv", "of_spec.csv"))
    spec.write_text('version = 2\n[base]\ndtype = "f16"\nlayout = "rcr"\ntile = "96x96"')
    table.write_text(cli("select", "--shapes", shapes, "--format=tuned").stdout)
    chosen = cli("select", spec, "--shapes", shapes, "--format=tuned", "--allow-unserved")
    of_spec.write_text(chosen.stdout)
    before = [cli("list", "--format=cpp", each).stdout for each in (table, of_spec, spec)]
    monkeypatch.setattr(waves, "_USUAL_BLOCK_SIZES", (128,))
    assert [cli("list", "--format=cpp", each).stdout for each in (table, of_spec)] == before[:2]
    assert cli("list", "--format=cpp", spec).stdout != before[2]
    spec.write_text("broken")
    assert cli("list", "--format=cpp", of_spec).stdout == before[1]


def test_a_stored_table_opens(cli):
    assert (
        cli("list", "--format=csv", ROOT / "fixtures/stored/tuned-v3-derived.csv").stdout.count(
            "<derived>"
        )
        == 3
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('""family"":', '""family""', "the column instance is damaged"),
        ('""ak1"":8', '""ak1"":""x""', "ak1 must be an integer"),
        ('""ak1"":8', '""ak1"":4', "no longer fits the id"),
    ],
)
def test_a_damaged_instance_names_its_row(cli, tmp_path, old, new, message):
    text = (ROOT / "fixtures/stored/tuned-v3-derived.csv").read_text()
    (table := tmp_path / "t.csv").write_text(text.replace(old, new, 1))
    error = cli("list", table, status=1).stderr
    assert f"{table}:2" in error
    assert message in error


SIZES = st.one_of(st.integers(1, 70), st.integers(1, 5000), st.integers(1, 200_000))
SMALL = st.integers(1, 7)
TYPES = st.builds(
    "{}{}".format,
    st.sampled_from(["f16", "bf16", "f32", "f8/f8/bf16", "f8/f8/f16", "f8", "i8", "i8/i8/i32"]),
    st.sampled_from(["", "+bias"]),
)
GEMMS = st.builds(
    GemmShape,
    SIZES,
    SIZES,
    SIZES,
    st.sampled_from([1, 1, 12]),
    dtype=TYPES,
    layout=st.sampled_from(["rcr", "rrr", "crr", "ccr"]),
)


@st.composite
def convolutions(draw):
    axes, window = draw(st.integers(1, 3)), draw(SMALL)
    image = [window + draw(st.integers(0, 300 // axes)) for _ in range(axes)]
    return ConvShape(
        **{name: draw(st.integers(1, 300)) for name in "ck"},
        **{name: draw(SMALL) for name in ("n", "groups", "stride")},
        image=image,
        filter=window,
        pad=draw(st.integers(0, window // 2)),
        dtype=draw(TYPES),
        layout=draw(st.sampled_from(ConvShape.usual_layouts[2 * axes - 2 : 2 * axes])),
    )


@settings(max_examples=3)
@given(st.lists(st.one_of(GEMMS, convolutions()), min_size=40, max_size=40))
def test_every_shape_gets_a_candidate_unless_cks_templates_cannot_run_it(pinned, shapes):
    ranker = Ranker(ck_gen.load(ck=pinned, shapes=shapes))
    for shape in shapes:
        ranked = ranker.rank(shape, 1)
        is_too_large = "size" in {why.rule for why in ranker.causes(shape)}
        # Only the plain GEMM and the classic convolution compile with an fp8 output.
        needs_multi_d = shape.op == "gemm" and (shape.batch > 1 or "bias" in shape.dtype)
        lacks_template = needs_multi_d and shape.dtype in ("f8", "f8+bias")
        lacks_template |= shape.layout.startswith("NGCW")  # CK transposes only 2D and 3D images
        assert ranked.candidates or is_too_large or lacks_template, ranked
