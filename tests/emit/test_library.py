import re
import shutil

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError
from ck_gen.ck.names import PADDINGS, PIPELINES
from tests.support.files import contents
from tools.support.paths import MINI
from tools.support.toolchain import run


def shards(folder):
    return sorted((folder / "src").glob("*/*.cpp"))


CHANGES = st.fixed_dictionaries(
    {
        "m_per_block": st.integers(1, 2**31 - 1),
        "a_cluster": st.tuples(*[st.integers(1, 256)] * 3),
        "b_lds_extra": st.booleans(),
        "a_dtype": st.sampled_from(["f16", "bf16", "f32", "f8_ocp", "i8", "i32", "u8"]),
        "c_op": st.sampled_from(["PassThrough", "Relu"]),
        "padding": st.sampled_from(list(PADDINGS.names)),
        "pipeline": st.sampled_from(list(PIPELINES.names)),
    }
)


@settings(max_examples=3)
@given(st.lists(st.tuples(st.integers(0, 9), CHANGES), min_size=10, max_size=16))
def test_parsing_what_was_emitted_gives_the_same_catalog(mini, tmp_path, edits):
    kernels = [attrs.evolve(mini.entries[index].typed, **changes) for index, changes in edits]
    catalog = ck_gen.load(*kernels, ck=MINI)
    ck_gen.generate(catalog, tmp_path)
    (tmp_path / "all.cpp").write_text("".join(shard.read_text() for shard in shards(tmp_path)))
    again = ck_gen.load(tmp_path / "all.cpp", ck=MINI)
    assert again == catalog
    assert {entry.typed for entry in again} == set(kernels)


def test_the_whole_real_library_parses_back(real, tmp_path, pinned):
    ck_gen.generate(real, tmp_path / "out")
    wholes = []
    for folder in filter(lambda path: path.is_dir(), (tmp_path / "out/src").iterdir()):
        # Only the aliases: completing 5,527 classes would take an hour.
        text = "".join(shard.read_text() for shard in folder.iterdir())
        wholes.append(tmp_path / f"{folder.name}.cpp")
        wholes[-1].write_text(re.sub(r"(?m)^.*> make_.*\n\{\n.*\n\}$", "", text))
    assert ck_gen.load(*wholes, ck=pinned) == real


def test_output_is_the_same_anywhere_and_written_once(mini, tree, tmp_path):
    first = ck_gen.generate(mini, tmp_path / "a")
    assert first.changed == first.files
    assert ck_gen.generate(mini, tmp_path / "a").changed == []
    ck_gen.generate(ck_gen.load(ck=MINI), tmp_path / "b/c")
    assert contents(tmp_path / "a") == contents(tmp_path / "b/c")
    moved = ck_gen.generate(ck_gen.load(ck=tree), tmp_path / "a")
    assert moved.changed == ["paths.cmake", "instances.d"]


def test_adding_an_instance_changes_one_shard(gemm, tmp_path):
    gemms = ck_gen.load(*(gemm.vary(m_per_block=rows) for rows in range(1, 201)), ck=MINI)
    ck_gen.generate(gemms.keep(lambda entry: entry is not gemms.entries[70]), tmp_path)
    changed = ck_gen.generate(gemms, tmp_path).changed
    assert 1 <= sum("shard" in name for name in changed) <= 2
    assert len(shards(tmp_path)) >= 25


def test_only_our_own_files_are_replaced_or_removed(mini, tmp_path):
    out = tmp_path / "out"
    ck_gen.generate(mini, out)
    theirs = [shards(out)[0].with_name("mine.cpp"), tmp_path / "outside.txt"]
    for file in theirs:
        file.write_text("mine")
    with (out / ".ck-gen-files").open("a") as ledger:
        ledger.write("../outside.txt\n")
    assert ck_gen.generate(mini.select(family="grouped_conv_fwd"), out).removed
    assert all(file.read_text() == "mine" for file in theirs)

    (tmp_path / "CMakeLists.txt").write_text("mine")
    with pytest.raises(CkGenError, match=r"CMakeLists\.txt: ck-gen didn't write this file"):
        ck_gen.generate(mini, tmp_path)
    assert not (tmp_path / "src").exists()


def test_nothing_is_written_inside_the_tree(tree):
    with pytest.raises(CkGenError, match="never writes inside the CK tree"):
        ck_gen.generate(ck_gen.load(ck=tree, folders=["gemm_b_scale"]), tree / "build")


def test_a_users_type_must_come_from_a_header(source, tmp_path):
    declaration = "namespace my { template <int N> struct Gain {}; }"
    catalog = ck_gen.load(source(f"{declaration}\nG<64, my::Gain<3>> op;"), ck=MINI)
    assert catalog.entries[0].typed.c_op == "my::Gain<3>"
    with pytest.raises(
        CkGenError, match=r"my::Gain \(.*own.cpp:7\), which is not declared in a header"
    ):
        ck_gen.generate(catalog, tmp_path / "out")


def test_a_type_that_its_headers_do_not_declare_is_refused(gemm, tmp_path):
    (tmp_path / "ops.hpp").write_text("namespace my { struct Gain {}; }")

    def generate(name):
        kernel = gemm.vary(c_op=name, includes="ops.hpp")
        return ck_gen.generate(
            ck_gen.load(kernel, ck=MINI, include_dirs=tmp_path), tmp_path / "out"
        )

    with pytest.raises(CkGenError, match="no member named 'Nope'"):
        generate("my::Nope")
    assert generate("my::Gain").changed


def test_a_program_uses_the_library(source, tmp_path):
    (tmp_path / "gain.hpp").write_text("#pragma once\nstruct Gain {};")
    own = source('#include "gain.hpp"\nG<192, Gain> op;')
    catalog = ck_gen.load(own, ck=MINI, all_folders=True).select("family=?*")
    out = ck_gen.generate(catalog, tmp_path / "out").folder
    (custom,) = catalog.select("c_op=::Gain")
    factories = [
        w
        for w in (out / "include/ck_gen/instances.hpp").read_text().split()
        if w.startswith("make_") and w.endswith("()")
    ]
    (tmp_path / "main.cpp").write_text(f"""
        #include <iostream>
        #include "ck_gen/instances.hpp"
        int main() {{
            std::cout << ck_gen::make_instance("{custom.id}")->GetTypeString() << ' '
                      << !ck_gen::make_instance("absent") << ' '
                      << {" + ".join(f"ck_gen::{call}.size()" for call in factories)};
        }}
    """)
    # As one source, the shards take the compiler a fraction of the time.
    (tmp_path / "shards.cpp").write_text("".join(f'#include "{file}"\n' for file in shards(out)))
    sources = [tmp_path / "main.cpp", out / "src/registry.cpp", tmp_path / "shards.cpp"]
    run(
        "c++", "-std=c++20", f"-I{out}/include", f"-I{MINI}/include", *sources, "-o", tmp_path / "a"
    )
    assert run(tmp_path / "a") == f"tile 192 1 {len(catalog)}"


def test_make_reads_the_depfile(tmp_path):
    tree = shutil.copytree(MINI, tmp_path / "odd $name é #1 a=b '\"")
    out = ck_gen.generate(ck_gen.load(ck=tree, folders=["gemm_b_scale"]), tmp_path / "out").folder
    (out / "Makefile").write_text("manifest.json:\n\t@echo stale\ninclude instances.d\n")
    assert "stale" not in run("make", "-C", out)
    assert "stale" in run("make", "-C", out, "-W", tree / "include/ck/ck.hpp")


def test_a_run_that_fails_midway_claims_no_name(mini, tmp_path):
    (tmp_path / "include").write_text("in the way")
    with pytest.raises(CkGenError, match="cannot write this file"):
        ck_gen.generate(mini, tmp_path)
    (tmp_path / "include").unlink()
    (tmp_path / "CMakeLists.txt").write_text("mine")
    with pytest.raises(CkGenError, match="didn't write this file"):
        ck_gen.generate(mini, tmp_path)


def test_a_folder_that_cmake_would_split_is_refused(gemm, tmp_path):
    with pytest.raises(CkGenError, match="CMake splits a folder's path at ';'"):
        ck_gen.generate(ck_gen.load(gemm, ck=MINI, include_dirs=tmp_path / "a;b"), tmp_path)


def test_lean_says_where_it_cannot_prune(gemm, tmp_path, caplog):
    (shard,) = shards(ck_gen.generate(ck_gen.load(gemm, ck=MINI), tmp_path, lean=True).folder)
    assert "every kernel of" in caplog.text
    assert "left_out" not in shard.read_text()
