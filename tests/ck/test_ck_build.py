"""What CK's CMake files decide, rebuilt in the miniature tree in the forms that newer trees use."""

import logging

import pytest

import ck_gen
from ck_gen import CkGenError
from tests.support.files import contents, edit
from tools.support.paths import LIBRARY, MINI


def registration(padding, around="{}"):
    table = f"small_tiles<GemmSpecialization::{padding}, Intra>"
    call = f"add_device_operation_instances(list, {table}{{}});"
    return f"""#include "{LIBRARY}/gemm_universal/tables.hpp"
        namespace ck::tensor_operation::device::instance {{
        void add_{padding}(List& list) {{\n{around.format(call)}\n}} }}"""


@pytest.fixture
def write(tree):
    def write(name, text):
        (file := tree / LIBRARY / "split" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace(f'"{LIBRARY}', f'"{tree}/{LIBRARY}'))

    return write


def paddings(tree, arch):
    return {entry.typed.padding for entry in ck_gen.load(ck=tree, arch=arch, folders="split")}


def test_nested_folders_conditions_and_options_come_from_cmake(tree, write, caplog):
    caplog.set_level(logging.INFO)
    write("CMakeLists.txt", "add_subdirectory(nhwgc)")
    write(
        "nhwgc/CMakeLists.txt",
        """set(sources common.cpp)
        if(GPU_TARGETS MATCHES "gfx950")
          list(APPEND sources late.cpp)
          set_source_files_properties(common.cpp PROPERTIES
            COMPILE_OPTIONS "-mllvm;-own=1" COMPILE_DEFINITIONS WIDE)
        endif()
        add_instance_library(nhwgc ${sources})""",
    )
    wide = registration("KPadding", "#ifdef WIDE\n{}\n#endif").partition("\n")[2]
    write("nhwgc/common.cpp", registration("Default") + wide)
    write("nhwgc/late.cpp", registration("MPadding"))
    write("nhwgc/listed_for_none.cpp", registration("NPadding"))
    before = contents(tree)

    assert paddings(tree, "gfx942") == {"Default", "NPadding"}
    assert "not read: 1 source that CK builds only for other GPUs" in caplog.text
    assert paddings(tree, "gfx950") == {"Default", "NPadding", "MPadding", "KPadding"}
    (entry,) = ck_gen.load(ck=tree, arch="gfx950", folders="split").select("padding=Default")
    assert entry.origins[0].flags == ("-own=1",)
    assert contents(tree) == before


def test_a_new_macro_and_a_new_gpu_need_no_code_of_ours(tree, write, tmp_path):
    rule = 'if(GPU_TARGETS MATCHES "gfx950|gfx1250")\nadd_definitions(-DCK_ENABLE_NOVEL)\nendif()\n'
    edit(tree / "CMakeLists.txt", "add_subdirectory(", f"{rule}add_subdirectory(")
    write("a.cpp", registration("Default", "#ifdef CK_ENABLE_NOVEL\n{}\n#endif"))
    assert [paddings(tree, arch) for arch in ("gfx942", "gfx950")] == [set(), {"Default"}]

    with pytest.raises(CkGenError, match="this CK doesn't know gfx1250"):
        paddings(tree, "gfx1250")
    known = "#if defined(__gfx1250__) || defined(__gfx11_generic__)\n#endif\nnamespace ck"
    edit(tree / "include/ck/ck.hpp", "namespace ck", known)
    assert [paddings(tree, arch) for arch in ("gfx11-generic", "gfx1250")] == [set(), {"Default"}]
    ck_gen.generate(ck_gen.load(ck=tree, arch="gfx1250", folders="split"), tmp_path)
    assert "#define CK_ENABLE_NOVEL 1" in (tmp_path / "include/ck/config.h").read_text()


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942"])
def test_a_tree_without_cmake_files_gets_built_in_rules(tree, caplog, arch):
    for file in tree.rglob("CMakeLists.txt"):
        file.unlink()
    options = {"arch": arch, "folders": "gemm_universal"}
    assert ck_gen.load(ck=tree, **options) == ck_gen.load(ck=MINI, **options)
    assert caplog.text.count("built-in rules choose the sources and macros") == 1


def test_built_in_rules_keep_what_a_folders_own_list_leaves_out(tree):
    (tree / "CMakeLists.txt").unlink()
    (tree / LIBRARY / "grouped_conv2d_fwd/CMakeLists.txt").write_text("add_instance_library(none)")
    assert ck_gen.load(ck=tree) == ck_gen.load(ck=MINI)


def test_an_error_in_a_cmake_file_names_its_line(tree, write):
    write("CMakeLists.txt", 'add_instance_library(a a.cpp)\nmessage(FATAL_ERROR "needs more")')
    with pytest.raises(CkGenError, match=r"split/CMakeLists\.txt:2: CMake stops here: needs more"):
        paddings(tree, "gfx942")


@pytest.mark.parametrize("arch", ["gfx1030", "gfx1151", "gfx11-generic", "gfx12-generic"])
def test_the_pinned_tree_has_instances_for_other_gpus(pinned, arch):
    catalog = ck_gen.load(ck=pinned, arch=arch, folders=["gemm_bilinear", "batched_gemm_multi_d"])
    templates = {entry.instance.operation.short_name for entry in catalog}
    assert any(("_Dl" if arch == "gfx1030" else "Wmma") in name for name in templates)


@pytest.mark.parametrize(
    "rule",
    [
        'set_target_properties(own PROPERTIES FOLDER x COMPILE_DEFINITIONS "A;WIDE")',
        "set_property(TARGET own APPEND PROPERTY COMPILE_OPTIONS -DA -DWIDE)",
        "target_compile_definitions(own PRIVATE $<$<COMPILE_LANGUAGE:CXX,HIP>:WIDE>)",
        'target_compile_options(own PRIVATE "$<$<NOT:$<CONFIG:Debug>>:-DA;-DWIDE>")',
        "include(${CMAKE_SOURCE_DIR}/script/flags.cmake)",
    ],
)
def test_each_way_of_giving_a_target_a_macro(tree, write, rule):
    (tree / "script").mkdir()
    (tree / "script/flags.cmake").write_text("target_compile_definitions(own PRIVATE WIDE)")
    write("CMakeLists.txt", f"add_instance_library(own a.hip)\n{rule}")
    write("a.hip", registration("Default", "#ifdef WIDE\n{}\n#endif"))
    assert paddings(tree, "gfx942") == {"Default"}


def test_a_macro_that_cannot_be_evaluated_is_an_error(tree, write):
    rule = "target_compile_definitions(own PRIVATE $<TARGET_PROPERTY:other,MACROS>)"
    write("CMakeLists.txt", f"add_instance_library(own a.cpp)\n{rule}")
    with pytest.raises(CkGenError, match=r"cannot evaluate \$<TARGET_PROPERTY"):
        paddings(tree, "gfx942")


def test_a_source_for_a_family_of_gpus_is_not_taken_for_unlisted(tree, write):
    rule = 'if(GPU_TARGETS MATCHES "gfx115")\nset(late late.cpp)\nendif()'
    write("CMakeLists.txt", f"{rule}\nadd_instance_library(own a.cpp ${{late}})")
    write("a.cpp", registration("Default"))
    write("late.cpp", registration("MPadding"))
    assert paddings(tree, "gfx942") == {"Default"}


def test_shortcuts_change_no_condition(tree, write):
    edit(
        tree / "include/ck/ck.hpp", "namespace ck", "#if EARLY\n#define SEEN\n#endif\nnamespace ck"
    )
    early = registration("Default", "#ifdef SEEN\n{}\n#endif")
    write("early.cpp", f"// A remark.\n#define EARLY 1\n{early}")
    size = "std::tuple_size_v<small_tiles<GemmSpecialization::KPadding, Intra>>"
    write("sized.cpp", registration("KPadding", f"if constexpr({size} > 0) {{}}"))
    write("never_called.cpp", registration("MPadding").replace("void add", "static void add"))
    assert paddings(tree, "gfx942") == {"Default", "KPadding"}


def test_a_parameter_is_not_taken_to_be_at_its_default(tree, write):
    text = registration("Default", "if(wide) {}").replace("list)", "list, const bool wide = false)")
    write("a.cpp", text)
    with pytest.raises(CkGenError, match="cannot tell whether `wide` holds"):
        paddings(tree, "gfx942")
