"""Constructs of older and newer CK trees, and values that no family knows."""

import pytest

import ck_gen
from ck_gen import CkGenError
from tests.support.files import edit
from tools.support.paths import GEMM_TABLES, LIBRARY, MINI

FOLDER = f"{LIBRARY}/gemm_universal"
SOURCE = f"{FOLDER}/gemm_xdl_universal_f16_default.cpp"
DEVICE_PROP = "include/ck/host_utility/device_prop.hpp"
LARGE = "large_tiles<Padding>{}"
FP8 = "fp8_tiles<GemmSpecialization::KPadding>{}"


def load(tree, arch="gfx942"):
    return ck_gen.load(ck=tree, arch=arch, folders="gemm_universal")


def test_a_missing_name_of_hip_matters_only_where_it_is_used(tree):
    predicate = """#include <hip/hip_runtime.h>
        namespace ck { inline bool is_respun() { return hipDeviceProp_t{}.novelRevision == 1; } }"""
    edit(tree / DEVICE_PROP, "#include <string>", f"#include <string>\n{predicate}")
    assert load(tree) == load(MINI)
    edit(tree / SOURCE, 'ck::get_device_name() != "gfx950"', "ck::is_respun()")
    with pytest.raises(CkGenError, match=r"device_prop\.hpp:\d+: no member named 'novelRevision'"):
        load(tree)


def test_a_missing_name_that_shapes_an_instance_is_an_error(tree):
    alias = "namespace ck { constexpr int novel_rows = hipNovelWidth; }\n"
    edit(tree / DEVICE_PROP, "namespace ck {", f"{alias}namespace ck {{")
    assert load(tree) == load(MINI)
    edit(tree / GEMM_TABLES, "TILE(256, 128)", "TILE(novel_rows, 128)")
    with pytest.raises(CkGenError, match="hipNovelWidth"):
        load(tree)


@pytest.mark.parametrize(
    "joined",
    [f"decltype(std::tuple_cat({LARGE}, {FP8})){{}}", f"decltype(join({LARGE}, {FP8})){{}}"],
)
def test_joined_tables_are_read(tree, joined):
    helper = "template <class... A, class... B>\n"
    helper += "std::tuple<A..., B...> join(std::tuple<A...>, std::tuple<B...>);\n"
    edit(tree / GEMM_TABLES, "} // namespace", f"{helper}}} // namespace")
    edit(tree / SOURCE, LARGE, joined)
    (added,) = ck_gen.diff(load(MINI), load(tree)).added
    assert (added.typed.a_dtype, added.typed.padding) == ("f8_fnuz", "KPadding")


def test_a_parameter_may_be_named_like_the_namespace(tree):
    edit(tree / SOURCE, "List& instances", "List& instance")
    edit(tree / SOURCE, "(instances,", "(instance,")
    assert load(tree) == load(MINI)


def test_a_condition_around_a_helper_counts(tree):
    helper = f"void helper(List& list) {{ add_device_operation_instances(list, {FP8}); }}\n"
    edit(tree / SOURCE, "void add_f16", f"{helper}void add_f16")
    edit(
        tree / SOURCE,
        "    if(",
        '    if(ck::get_device_name() == "gfx950") helper(instances);\n if(',
    )
    assert [len(load(tree, arch).select("padding=K")) for arch in ("gfx942", "gfx950")] == [0, 1]


def test_the_built_in_bf16_keeps_the_ids(tree):
    edit(
        tree / "include/ck/utility/common_header.hpp",
        "bhalf_t = unsigned short",
        "bhalf_t = __bf16",
    )
    old, new = (ck_gen.load(ck=ck, folders="gemm_universal_batched") for ck in (MINI, tree))
    assert old == new == new.select("dtype=bf16")


@pytest.mark.parametrize(
    "argument", ["const float*", "float[4]", "int (*)(int)", "const my::Gain&"]
)
def test_any_type_in_an_epilogue_is_listed_and_emitted(source, tmp_path, argument):
    (tmp_path / "my.hpp").write_text(
        "namespace my { struct Gain; template <class> struct Scale {}; }"
    )
    catalog = ck_gen.load(source(f'#include "my.hpp"\nG<64, my::Scale<{argument}>> op;'), ck=MINI)
    assert catalog.entries[0].typed
    (shard,) = ck_gen.generate(catalog, tmp_path / "out").folder.glob("src/*/*.cpp")
    assert ck_gen.load(shard, ck=MINI) == catalog


def test_an_old_fp8_type_ends_no_run(source, cli):
    file = source("G<64> fine;")
    edit(file, "Row, float, float,", "Row, float, _BitInt(8),")
    assert "f32/f8/f32" in cli("list", file).stdout
