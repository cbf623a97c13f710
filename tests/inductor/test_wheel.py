import copy
import dataclasses
import shutil
import sys
from pathlib import Path

import pytest

import ck_gen
from tests.support.files import edit
from tools.support.paths import GEMM_HEADER, GEMM_TABLES, LIBRARY, MINI, SOURCES
from tools.support.toolchain import run

GEMM = "universal_gemm.gen_instances"
BATCHED = "batched_universal_gemm.gen_instances"
CONV = "grouped_conv_fwd.gen_instances"
RENDERED = "include/ck/tensor_operation/gpu/device/impl/device_gemm_multiple_d_xdl_cshuffle_v3.hpp"


def rows(ops):
    return {
        (op.a_element_dtype, op.m_per_block, op.block_gemm_pipeline_scheduler[-9:]) for op in ops
    }


def test_the_pool_is_every_live_row_swept(package):
    module = package(derived=False)
    ops = module(GEMM).gen_ops_library()
    large = {("F16", 128, "Intrawave"), ("F16", 256, "Intrawave"), ("F8", 128, "Intrawave")}
    assert rows(ops) == large | {("F16", 64, "Intrawave"), ("F16", 64, "Interwave")}
    assert {op.gemm_specialization[20:] for op in ops} == {"Default", "MPadding", "MNKPadding"}
    assert len(ops) == 5 * 3
    # The fp8 row is guarded for the device pass, so CK never registers it.
    assert {op.a_element_dtype for op in module(BATCHED).gen_ops_library()} == {"BF16", "F8"}
    assert len(module(CONV).gen_conv_ops_library()) == 2
    assert len(package(derived=False, pool="full")(GEMM).gen_ops_library()) == 5 * 8


def test_a_table_that_nothing_registers_counts_and_an_unsound_row_does_not(package, tree):
    text = (tree / GEMM_TABLES).read_text()
    row = next(line for line in text.splitlines() if "TILE(128, 128), 8>" in line)
    rows_ = row.replace("128, 128", "192, 64") + row.replace("128, 128", "512, 512").rstrip(",")
    unused = f"template <GemmSpecialization Padding> using unused = std::tuple<{rows_}>;\n"
    edit(tree / GEMM_TABLES, "} // namespace", unused + "} // namespace")
    module = package(ck=tree)
    assert {op.m_per_block for op in module(GEMM).gen_ops_library()} == {64, 128, 192, 256}
    assert "bytes of LDS" in (Path(module().__file__).parent / "data/left_out.json").read_text()


def test_derived_ops_name_their_parent_and_rule(package):
    module = package()
    ops = module(GEMM).gen_ops_library() + module(BATCHED).gen_ops_library()
    own = {op.provenance[0] for op in ops if not op.provenance[2]}
    derived = [op.provenance for op in ops if op.provenance[2]]
    assert {rules for _, _, rules in derived} >= {"f16-from-bf16", "scalar-n", "scalar-mnk"}
    assert {parent for _, parent, _ in derived} <= own


def test_the_gemms_header_never_splits_and_declines_2_gb(package, tmp_path):
    include = package(derived=False)().include_roots()[0]
    (tmp_path / "a.cpp").write_text(f"""
        #include "{SOURCES}/names.hpp"
        #include "{RENDERED.removeprefix("include/")}"
        using namespace ck::tensor_operation;
        using H = ck::half_t;
        using Gemm = device::DeviceGemmMultiD_Xdl_CShuffle_V3<Row, Col, ck::Tuple<>, Row, H, H,
            ck::Tuple<>, H, float, H, Same, Same, Same, device::GemmSpecialization::Default,
            SHAPE(128), Sequence<8>>;
        int main() {{
            const auto small = Gemm::MakeArgument(8, 64), large = Gemm::MakeArgument(1, 2000000000);
            printf("%d %d", small.KBatch, Gemm::IsSupportedArgument(small));
            printf("%d", Gemm::IsSupportedArgument(large));
        }}
    """)
    run("c++", "-std=c++20", f"-I{include}", tmp_path / "a.cpp", "-o", tmp_path / "a")
    assert run(tmp_path / "a") == "1 10"


def test_fp8_sums_never_pass_through_f16(package):
    ops = package()(BATCHED).gen_ops_library()
    scaled = [op for op in ops if (op.a_element_dtype, op.c_element_dtype) == ("F8", "F16")]
    assert {op.c_shuffle_dtype for op in scaled} == {"F32"}


def test_the_manifest_beside_the_wheel_lists_derived_ops_too(package, tmp_path):
    module = package()
    ops = module(GEMM).gen_ops_library() + module(BATCHED).gen_ops_library()
    catalog = ck_gen.load(tmp_path / "dist/ck4inductor.json")
    assert {op.provenance[0] for op in ops + module(CONV).gen_conv_ops_library()} == {
        e.id for e in catalog
    }


def test_several_gpus(package, caplog, tmp_path):
    module = package(arch=["gfx950", "gfx942"])
    assert "mix FNUZ and OCP" in caplog.text
    assert {op.a_element_dtype for op in module(GEMM).gen_ops_library()} == {"F16"}
    config = Path(module().include_roots()[0], "ck/config.h")
    run("c++", "-E", "-D__HIP_DEVICE_COMPILE__", "-D__gfx950__", config)
    with pytest.raises(AssertionError, match="generated for gfx942, gfx950 only"):
        run("c++", "-E", "-D__HIP_DEVICE_COMPILE__", "-D__gfx90a__", config)


def test_arguments_follow_the_trees_declaration(package, tree):
    edit(tree / RENDERED, "AK1,\n          index_t BK1,", "BK1,\n          index_t AK1,")
    edit(tree / RENDERED, "class LDSTypeA", "bool Fresh = true,\n          class LDSTypeA")
    items = dict(package(ck=tree)(GEMM).gen_ops_library()[0].dict_items())
    assert list(items).index("b_k1") + 1 == list(items).index("a_k1")
    assert list(items)[-3:] == ["Fresh", "a_lds_dtype", "b_lds_dtype"]
    assert items["Fresh"] == "true"


def test_ops_behave_as_inductor_and_its_users_expect(package):
    module = package()
    op = module(GEMM).default_instances()[0]
    assert type(op)(**dict(op.dict_items())) == op
    assert op.name() == copy.deepcopy(op).name() != dataclasses.replace(op, a_k1=4).name()
    before = op.name()
    op.ds_layouts += ("Row",)
    assert op.name() != before
    assert op.name().endswith(op.key_name())
    assert module().check_headers(("ck/config.h",))["ok"]
    assert not module().check_headers(("ck/absent.hpp",))["ok"]
    assert "+gfx942" in module().__version__


def test_a_caller_cannot_change_what_the_next_one_gets(package):
    ops = package()(GEMM).gen_ops_library
    original, spoiled = copy.deepcopy(ops()), ops()
    spoiled[0].block_size = 1
    spoiled.pop()
    assert ops() == original
    ops.cache_clear()
    assert ops() == original


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda f: f.write_text(f.read_text().replace("256", "255"))]
)
def test_a_damaged_package_imports_and_then_says_so(package, damage):
    module = package()
    for file in (Path(module().__file__).parent / "data").iterdir():
        damage(file)
    with pytest.raises(RuntimeError, match=r"grouped_conv_fwd\.json: .* install the"):
        module(CONV).gen_conv_ops_library()


def test_it_needs_only_the_standard_library(package):
    site = Path(package()().__file__).parents[1]
    code = f"import ck4inductor.{GEMM} as m; print(len(m.gen_ops_library()))"
    assert int(run(sys.executable, "-S", "-E", "-c", code, cwd=site)) > 0


def test_the_wheel_is_reproducible_and_replaces_our_last(cli, tree, tmp_path):
    result = cli("inductor", "-o", tmp_path / "a")
    assert "TORCHINDUCTOR_MAX_AUTOTUNE_CONV_BACKENDS" in result.stderr
    first = Path(result.stdout.strip())
    assert ck_gen.build_inductor_wheel(tmp_path / "b", ck=tree).read_bytes() == first.read_bytes()
    other = ck_gen.build_inductor_wheel(tmp_path / "a", ck=MINI, derived=False)
    assert other != first
    assert list((tmp_path / "a").glob("*.whl")) == [other]


def test_a_new_parameter_keeps_its_value_or_its_row_is_left_out(package, tree):
    edit(tree / GEMM_HEADER, "bool PermuteA", "index_t Stages = 2,\n          bool PermuteA")
    edit(tree / GEMM_TABLES, "Intra, Version::v3>", "Intra, Version::v3, half_t, half_t, 8>")
    module = package(ck=tree)
    assert 256 not in {op.m_per_block for op in module(GEMM).gen_ops_library()}
    assert "for Stages = 8" in (Path(module().__file__).parent / "data/left_out.json").read_text()

    edit(tree / RENDERED, "class LDSTypeA", "index_t Stages = 2,\n          class LDSTypeA")
    ops = package(ck=tree)(GEMM).gen_ops_library()
    stages = {(op.m_per_block, dict(op.dict_items())["Stages"]) for op in ops}
    assert stages == {(64, "2"), (128, "2"), (256, "8")}


def test_what_cks_own_package_has_gained(package, monkeypatch):
    monkeypatch.setenv("ROCM_HOME", "/no/rocm")
    module = package()
    ops = module(GEMM).gen_ops_library()
    assert module("util").canonical_instances(ops + ops[::-1]) == sorted(
        ops, key=lambda o: o.name()
    )
    assert all("_xdl_" in op.name() and op.is_wmma is False for op in ops)
    assert "is_wmma" not in dict(ops[0].dict_items())
    assert module(GEMM).gen_ops_library_wmma() == module(BATCHED).gen_ops_library_wmma() == []
    assert module(CONV).gen_conv_ops_library_wmma() == []

    findings = module().check_headers()
    own, _, rocm = findings["include_roots"]
    assert (findings["rocm_home"], rocm) == ("/no/rocm", "/no/rocm/include")
    assert findings["headers"]["ck/ck.hpp"] == {"resolved": True, "found_in": own, "compiled": None}
    assert findings["ok"] is False  # the miniature tree has no ck_tile


def test_the_wmma_list_of_the_pinned_tree(package, pinned, libraries, caplog):
    ops = package(ck=pinned, arch="gfx1201")(GEMM).gen_ops_library_wmma()
    assert "PyTorch won't use CK on gfx1201" in caplog.text and "ck_supported_arch" in caplog.text
    registered = libraries("gfx1201").select("dtype=f16,bf16", family="wmma_gemm")
    assert {op.provenance[0] for op in ops} == {entry.id for entry in registered}
    for op in ops:
        kernel, arguments = registered[op.provenance[0]].typed, dict(op.dict_items())
        assert op.is_wmma and "_wmma_" in op.name() and "a_lds_dtype" not in arguments
        assert arguments["m_xdl_per_wave"] == kernel.m_xdl_per_wave


def test_a_wheel_for_one_model_holds_only_its_ops(cli, mini, tmp_path):
    def held(*options):
        cli("inductor", *options, "-o", tmp_path / "dist")
        catalog = ck_gen.load(tmp_path / "dist/ck4inductor.json")
        return {(e.family, e.typed.a_dtype, e.typed.m_per_block, e.typed.padding) for e in catalog}

    assert {dtype for _, dtype, _, _ in held("--dtype=bf16")} == {"bf16"}
    assert held("--id=a55740cf9837") == {("universal_gemm", "f16", 256, "Default")}

    (tmp_path / "s.csv").write_text("M,N,K,dtype,layout\n64,1024,4096,f16,rcr\n")
    (fallback,) = held("--shapes", tmp_path / "s.csv", "--top=1") - {
        ("universal_gemm", "f16", 64, "Default")
    }
    assert fallback[3] == "MNKPadding"
    # CK runs one row without padding, but Inductor would pass over that op.
    (tmp_path / "t.csv").write_text("arch,M,N,K,id\ngfx942,1,1024,4096,a55740cf9837\n")
    assert held("--tuned", tmp_path / "t.csv") == {
        ("universal_gemm", "f16", 256, "MPadding"),
        fallback,
    }


def test_a_wheel_for_two_gpus_holds_the_tuned_rows_of_each(cli, tmp_path):
    winners = {"gfx942": "3a9e4a49d238", "gfx90a": "a55740cf9837"}
    rows = [f"{gpu},256,1024,4096,{id_}" for gpu, id_ in winners.items()]
    (tmp_path / "t.csv").write_text("\n".join(["arch,M,N,K,id", *rows]))
    cli("inductor", "--arch=gfx942;gfx90a", "--tuned", tmp_path / "t.csv", "-o", tmp_path / "dist")
    held = {entry.id for entry in ck_gen.load(tmp_path / "dist/ck4inductor.json")}
    assert held >= set(winners.values())


def test_a_grouped_convolution_counts_as_unserved(cli, tmp_path):
    shapes = tmp_path / "shapes.csv"
    shapes.write_text("N,C,K,G,H,W,Y,X\n8,64,64,1,56,56,3,3\n8,64,64,4,56,56,3,3\n")
    options = "inductor", "--shapes", shapes, "-o", tmp_path / "dist"
    stderr = cli(*options, status=1).stderr
    assert "the channels of all groups" in stderr and "other shape" not in stderr
    cli(*options, "--allow-unserved")


def test_a_new_parameter_may_follow_another(package, tree):
    new = "class Follows = ADataType, bool Flag = false,\n          class LDSTypeA"
    edit(tree / RENDERED, "class LDSTypeA", new)
    for op in package(ck=tree)(GEMM).gen_ops_library():
        arguments = dict(op.dict_items())
        assert (arguments["Follows"], arguments["Flag"]) == (op.a_element_dtype, "false")


def test_a_ck_without_batched_gemms_gives_the_other_ops(package, tree, caplog):
    (tree / "include" / ck_gen.BatchedGemm.header).unlink()
    shutil.rmtree(tree / LIBRARY / "gemm_universal_batched")
    module = package(ck=tree)
    assert module(GEMM).gen_ops_library() and module(BATCHED).gen_ops_library() == []
    assert "this CK has no DeviceBatchedGemmMultiD_Xdl_CShuffle_V3" in caplog.text


def test_inductor_adds_a_bias_itself_but_no_unknown_epilogue(tmp_path):
    def build(dtype):
        shapes = [ck_gen.GemmShape(256, 256, 1024, dtype=dtype, layout="rcr")]
        return ck_gen.build_inductor_wheel(tmp_path, ck=MINI, shapes=shapes).name

    assert build("f16+bias+Relu") == build("f16")
    with pytest.raises(ck_gen.CkGenError, match=r"computes f16\+Rleu"):
        build("f16+Rleu")
