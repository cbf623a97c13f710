"""Paths and options mean what they mean to the compiler."""

import json

import pytest

import ck_gen
from ck_gen import CkGenError
from tests.support.files import edit
from tools.support.paths import MINI


def tiles(*sources, **options):
    return sorted(e.values["MPerBlock"] for e in ck_gen.load(*sources, ck=MINI, **options))


@pytest.fixture
def database(tmp_path):
    def write(options):
        entry = {"directory": str(tmp_path), "file": "own.cpp", "command": f"c++ {options} own.cpp"}
        (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
        return tmp_path / "compile_commands.json"

    return write


def test_a_linked_source_includes_what_lies_beside_the_link(source, tmp_path):
    file = source('#include "rows.hpp"\nG<ROWS> op;')
    (big := tmp_path / "big").mkdir()
    (tmp_path / "rows.hpp").write_text("#define ROWS 64")
    (big / "rows.hpp").write_text("#define ROWS 256")
    for name in ("own.cpp", "names.hpp"):
        (big / name).symlink_to(f"../{name}")
    assert tiles(file, big / "own.cpp") == [64, 256]


def test_linked_folders_are_followed_once(source, tmp_path, tmp_path_factory):
    source("G<64> op;")
    folder = tmp_path_factory.mktemp("project")
    (folder / "linked").symlink_to(tmp_path)
    (tmp_path / "back").symlink_to(folder)
    assert tiles(folder) == [64]


@pytest.mark.parametrize(
    "options",
    [
        "-imacros rows.h",
        "-include rows.h",
        "-Xclang -include -Xclang rows.h",
        "-Wp,-DROWS=256",
        "--define-macro ROWS=256",
        "@flags.rsp",
        "-DROWS=1 -UROWS -DROWS=256",
        "-funsigned-char '-DROWS=char(255)+1'",
    ],
)
def test_options_of_a_database_are_applied(source, database, tmp_path, options):
    source("#ifndef ROWS\n#define ROWS 64\n#endif\nG<ROWS> op;")
    (tmp_path / "rows.h").write_text("#define ROWS 256")
    (tmp_path / "flags.rsp").write_text("-DROWS=256")
    assert tiles(database(options)) == [256]


@pytest.mark.parametrize("option", ["--sysroot=/other", "-nostdinc", "-m32", "-include-pch a.pch"])
def test_or_else_they_are_refused(source, database, option):
    source("G<64> op;")
    with pytest.raises(CkGenError, match=f"can't apply {option.split()[0]}"):
        tiles(database(option))


def test_generate_notices_the_environment_and_response_files(cli, source, database, tmp_path):
    source("#include <rows.h>\nG<ROWS * FACTOR> op;")
    for rows in (32, 64):
        (tmp_path / f"{rows}").mkdir()
        (tmp_path / f"{rows}/rows.h").write_text(f"#define ROWS {rows}")
    commands = database("@flags.rsp")
    for rows, factor in ((32, 1), (64, 1), (64, 2)):
        (tmp_path / "flags.rsp").write_text(f"-DFACTOR={factor}")
        cli("generate", commands, "-o", tmp_path / "out", CPATH=str(tmp_path / f"{rows}"))
        assert tiles(tmp_path / "out") == [rows * factor]


def test_a_header_of_the_tree_may_come_to_shadow_another(tree):
    name = "ck/library/tensor_operation_instance/gpu/grouped_conv_fwd/conv_tables.hpp"
    assert ck_gen.load(ck=tree, folders="grouped_conv2d_fwd").select("dtype=f16")
    (shadow := tree / "include" / name).parent.mkdir(parents=True)
    shadow.write_text((tree / "library/include" / name).read_text().replace("half_t", "bhalf_t"))
    assert not ck_gen.load(ck=tree, folders="grouped_conv2d_fwd").select("dtype=f16")


def test_two_types_of_one_name_are_an_error(source, tmp_path):
    for name, factor in (("a", 2), ("b", 3)):
        (tmp_path / f"{name}.hpp").write_text(f"struct Epilogue {{ int factor = {factor}; }};")
        source(f'#include "{name}.hpp"\nG<64, Epilogue> op;', f"{name}.cpp")
    with pytest.raises(CkGenError, match="two different types named ::Epilogue"):
        tiles(tmp_path)


def test_the_file_that_asks_for_an_instance_is_its_origin(source, tmp_path):
    source("template <int M> void run() { G<M> op; }", "common.h")
    (file := tmp_path / "kernel.cpp").write_text(
        '#include "common.h"\nvoid kernel() { run<64>(); }'
    )
    (entry,) = ck_gen.load(file, ck=MINI)
    assert (str(file), 2) in [origin.location for origin in entry.origins]


@pytest.mark.parametrize(
    "body",
    [
        "void k() { run<ROWS>(); }",
        "template void run<ROWS>();",
        "template struct Holder<ROWS>;",
        "Common again; G<ROWS> op; namespace ck { struct Reopened; }",
    ],
)
def test_sources_with_the_same_includes_read_as_they_do_alone(source, tmp_path, body):
    holder = "template <int M> struct Holder { void run() { G<M> op; } };"
    source(
        f"using Common = G<16>;\ntemplate <int M> void run() {{ G<M> op; }}\n{holder}", "common.h"
    )
    for rows in (32, 64, 128):
        text = body.replace("ROWS", str(rows))
        (tmp_path / f"k{rows}.cpp").write_text(f'#include "common.h"\n{text}')
    together = ck_gen.load(tmp_path, ck=MINI)
    alone = [entry for file in tmp_path.glob("*.cpp") for entry in ck_gen.load(file, ck=MINI)]
    assert {e.id: set(e.origins) for e in together} == {e.id: set(e.origins) for e in alone}
    assert len(together) == 4


def test_host_and_device_overloads_do_not_stop_sources_from_sharing(source, tmp_path, monkeypatch):
    overloads = "static __host__ inline int lanes() { return 1; }\n"
    overloads += "static __device__ inline constexpr int lanes() { return 64; }\n"
    source(f"{overloads}template <int M> int run() {{ G<M> op; return lanes(); }}", "common.h")
    for rows in (32, 64, 128):
        (tmp_path / f"k{rows}.cpp").write_text(f'#include "common.h"\nint k = run<{rows}>();')
    monkeypatch.delattr("ck_gen.parse.sources.read_source")
    assert tiles(tmp_path) == [32, 64, 128]


def test_sources_share_what_their_own_headers_include(source, tmp_path, monkeypatch):
    source("template <int M> void run() { G<M> op; }", "common.h")
    (tmp_path / "sources").mkdir()
    for rows in (32, 64, 128):
        own = f'#include "common.h"\ntemplate <int N> void k() {{ run<N * {rows}>(); }}'
        (tmp_path / f"k{rows}.h").write_text(own)
        (tmp_path / f"sources/{rows}.cpp").write_text(
            f'#include "k{rows}.h"\ntemplate void k<1>();'
        )
    files = sorted(tmp_path.glob("sources/*"))
    alone = [entry for file in files for entry in ck_gen.load(file, ck=MINI, include_dirs=tmp_path)]
    monkeypatch.delattr("ck_gen.parse.sources.read_source")
    together = ck_gen.load(*files, ck=MINI, include_dirs=tmp_path)
    assert {e.id: e.origins for e in together} == {e.id: e.origins for e in alone}
    edit(tmp_path / "k32.h", "* 32", "* 16")
    assert tiles(*files, include_dirs=tmp_path) == [16, 64, 128]


def test_the_api_takes_the_obvious_forms(source, mini, tmp_path):
    assert tiles(source("G<ROWS> op;"), defines={"ROWS": 256}) == [256]
    assert mini.select("pipeline=v3 intra") == mini.select("pipeline=v3", "scheduler=intra")

    ranking = ck_gen.rank(mini, iter([ck_gen.GemmShape(64, 1024, 4096)]))
    text = ck_gen.tuned_csv(mini, iter(ranking))
    assert text == ck_gen.tuned_csv(mini, ranking)
    (tmp_path / "t.csv").write_text(text)
    written = ck_gen.generate(mini, tmp_path / "out", tuned=str(tmp_path / "t.csv"))
    assert "include/ck_gen/dispatch.hpp" in written.files


EPILOGUE = (
    "#ifndef SCALE\n#define SCALE 1\n#endif\nstruct Epi { int f(int x) { return x * SCALE; } };"
)


def test_a_macro_that_changes_a_type_makes_two(source, tmp_path):
    (tmp_path / "epi.hpp").write_text(EPILOGUE)
    for scale in (2, 3):
        source(f'#define SCALE {scale}\n#include "epi.hpp"\nG<64, Epi> op;', f"{scale}.cpp")
    with pytest.raises(CkGenError, match="two different types named ::Epi"):
        tiles(tmp_path)


def test_a_library_gets_the_type_that_was_read_or_is_refused(source, database, tmp_path):
    (tmp_path / "system").mkdir()
    (tmp_path / "system/scale.h").write_text("#define SCALE 5")
    (tmp_path / "epi.hpp").write_text(f"#if FROM_HEADER\n#include <scale.h>\n#endif\n{EPILOGUE}")
    source('#include "epi.hpp"\nG<64, Epi> op;')
    catalog = ck_gen.load(database("-isystem system -DFROM_HEADER"), ck=MINI)
    ck_gen.generate(catalog, tmp_path / "out")
    assert f"{tmp_path}/system" in (tmp_path / "out/paths.cmake").read_text()
    with pytest.raises(CkGenError, match="::Epi would be another type in the library"):
        ck_gen.generate(ck_gen.load(database("-include system/scale.h"), ck=MINI), tmp_path / "out")


@pytest.mark.parametrize(
    ("option", "holds"),
    [
        ("-fopenmp=libomp", "defined(_OPENMP)"),
        ("-fsanitize=address", "__has_feature(address_sanitizer)"),
    ],
)
def test_options_that_define_macros(source, database, option, holds):
    source(f"#if {holds}\nG<256> op;\n#endif")
    assert tiles(database(option)) == [256]


def test_the_last_definition_of_a_macro_counts(source):
    assert tiles(source("G<ROWS> op;"), defines=["ROWS=64", "ROWS=256", "ROWS=64"]) == [64]


def test_other_forms_are_taken_or_named(mini):
    assert mini.select(["dtype=f16", "pipeline=v3"]) == mini.select("dtype=f16", "pipeline=v3")
    with pytest.raises(CkGenError, match="arch is one name"):
        ck_gen.load(ck=MINI, arch=["gfx942"])
    with pytest.raises(CkGenError, match="expected a catalog"):
        ck_gen.check("kernel.cpp")
    with pytest.raises(CkGenError, match="expected a catalog"):
        ck_gen.diff(mini, "manifest.json")
