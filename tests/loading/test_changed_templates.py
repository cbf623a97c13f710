"""CK changes its template parameters. Values and ids must not follow their positions."""

import pytest

import ck_gen
from tests.support.files import edit
from tools.support.paths import GEMM_HEADER, GEMM_TABLES, MINI
from tools.support.toolchain import run

FOLDERS = ["gemm_universal"]


def reorder(tree):
    edit(
        tree / GEMM_HEADER,
        "class CLayout,\n          class ADataType,",
        "class ADataType,\n          class CLayout,",
    )
    for dtype in ("half_t", "f8_t"):
        edit(tree / GEMM_TABLES, f"Col, Row, {dtype},", f"Col, {dtype}, Row,")


def add_defaulted(tree):
    edit(tree / GEMM_HEADER, "bool PermuteA", "index_t Stages = 2,\n          bool PermuteA")


def spell_out(tree):
    edit(tree / GEMM_TABLES, "TILE(128, 128), 8>", "TILE(128, 128), 8, Intra, Version::v1, half_t>")


def drop_later_added(tree):
    edit(
        tree / GEMM_HEADER,
        ",\n          bool PermuteA = false,\n          bool PermuteB = false",
        "",
    )


@pytest.mark.parametrize("change", [reorder, add_defaulted, spell_out, drop_later_added])
def test_values_ids_and_the_emitted_type_stay_right(tree, tmp_path, change):
    before = ck_gen.load(ck=MINI, folders=FOLDERS)
    change(tree)
    after = ck_gen.load(ck=tree, folders=FOLDERS)
    assert [(e.id, e.typed.vary(extra={})) for e in after] == [(e.id, e.typed) for e in before]

    # What was read from the old tree is emitted for the new one, as the type in its table.
    (first_row,) = chosen = before.select("dtype=f16", "pipeline=v1", "padding=Default")
    ck_gen.generate(chosen, tmp_path / "out", ck=tree)
    (shard,) = (tmp_path / "out/src").glob("*/*.cpp")
    (tmp_path / "same.cpp").write_text(f"""
        #include "{shard}"
        #include "{tree / GEMM_TABLES}"
        using namespace ck::tensor_operation::device;
        using Written = std::tuple_element_t<0, instance::large_tiles<GemmSpecialization::Default>>;
        static_assert(std::is_same_v<Written, ck_gen::detail::{first_row.name}>);
    """)
    folders = (tmp_path / "out/include", tree / "include", tree / "library/include")
    run("c++", "-std=c++20", "-fsyntax-only", *(f"-I{f}" for f in folders), tmp_path / "same.cpp")


def test_a_new_parameter_is_kept_with_one_warning(tree, caplog):
    add_defaulted(tree)
    catalog = ck_gen.load(ck=tree, folders=FOLDERS)
    assert caplog.text.count("Stages") == 1
    kernel = catalog.entries[0].typed
    assert kernel.extra == (("Stages", 2),)
    (other,) = ck_gen.load(kernel.vary(extra={"Stages": 3}), ck=tree)
    assert other.values["Stages"] == 3
    assert other.id not in catalog


def test_a_changed_default_changes_the_ids_that_rest_on_it(tree):
    edit(tree / GEMM_HEADER, "BlockGemmPipelineVersion::v1", "BlockGemmPipelineVersion::v5")
    before, after = (ck_gen.load(ck=ck, folders=FOLDERS) for ck in (MINI, tree))
    assert {entry.typed.pipeline for entry in after if entry not in before} == {"v5"}
