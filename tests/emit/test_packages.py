"""Consumers of generated packages, on the miniature tree."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.files import edit
from tools.support.paths import GEMM_HEADER
from tools.support.toolchain import CLANG, SET_UPS, cmake_build, run

pytestmark = pytest.mark.toolchain

SMALL, LARGE = "3a9e4a49d238", "a55740cf9837"
MAIN = """
#include <cstdio>
#include "first/instances.hpp"
#include "second/instances.hpp"
extern "C" int from_c();
int from_cpp();
int main() {
    for(auto& entry : first::entries()) std::printf("%s, ", entry.make()->GetTypeString().c_str());
    std::printf("%zu %d %d %s", second::entries().size(), from_c(), from_cpp(), TEXT);
}
"""


PLAIN_C = """
#include <stdio.h>
#include "first/launch.h"
#include "second/launch.h"
int main(void) {
    printf("%s, %d", first_gemm(NULL).message, second_conv_fwd(NULL).code == SECOND_INVALID);
}
"""


def consumer(folder, set_up, commands):
    """With CMake's HIP language, only the source that includes CK's headers is HIP."""
    language, main = ("HIP", "main.hip") if set_up == "hip language" else ("", "main.cpp")
    folder.mkdir()
    (folder / main).write_text(MAIN)
    (folder / "plain.c").write_text("int from_c(void) { int class = 7; return class; }")
    (folder / "plain.cpp").write_text("int from_cpp() { return 8; }")
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(user C CXX {language})
        {commands}
        add_executable(user {main} plain.c plain.cpp)
        target_link_libraries(user PRIVATE first::instances second::instances)
    """)
    return folder


@pytest.mark.parametrize(
    ("set_up", "generator"),
    [("hipcc", "Ninja"), pytest.param("hip language", "Unix Makefiles", marks=pytest.mark.wide)],
)
def test_two_installed_packages_serve_after_a_move(cli, tree, tmp_path, set_up, generator):
    """Each compiler set-up builds one of them."""
    for name, id_, builder in zip(("first", "second"), (SMALL, LARGE), SET_UPS, strict=True):
        options = f"--name={name}", f"--id={id_}", '-DTEXT="$<1:x>;y"', "-o", tmp_path / name
        cli("generate", *options, ck=tree)
        cmake_build(tmp_path / name, tmp_path / f"{name} build", builder)
        run("cmake", "--install", tmp_path / f"{name} build", "--prefix", tmp_path / "prefix")
        shutil.rmtree(tmp_path / name)
    shutil.rmtree(tree / "include")
    new_name = "moved" if set_up == "hipcc" else "moved here"  # HIP 5's hipcc splits at a space
    moved = shutil.move(tmp_path / "prefix", tmp_path / new_name)

    project = consumer(tmp_path / "user", set_up, "find_package(first)\nfind_package(second)")
    cmake_build(
        project, tmp_path / "build", set_up, "-G", generator, f"-DCMAKE_PREFIX_PATH={moved}"
    )
    assert run(tmp_path / "build/user") == "tile 64, 1 7 8 $<1:x>;y"

    (tmp_path / "plain.c").write_text(PLAIN_C)
    libraries = f"-L{moved}/lib", f"-Wl,-rpath={moved}/lib", "-lfirst_launcher", "-lsecond_launcher"
    run("gcc", "plain.c", f"-I{moved}/include", *libraries, cwd=tmp_path)
    assert run(tmp_path / "a.out") == "the call is null, 1"


@pytest.mark.parametrize(
    ("set_up", "generator"),
    [("hip language", "Ninja"), pytest.param("hipcc", "Unix Makefiles", marks=pytest.mark.wide)],
)
def test_a_build_generates_again_when_an_input_changes(
    cli, tree, tmp_path, monkeypatch, set_up, generator
):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
    monkeypatch.setenv("CK_DIR", str(tree))
    commands = f"""
        include("{cli("cmake-file").stdout.strip()}")
        ck_gen_add_library(first ARCH gfx942 OPTIONS --tuned tuned.csv)
        ck_gen_add_library(second ARCH gfx942 OPTIONS --id {LARGE} [[-DTEXT="text"]])
    """
    project = consumer(tmp_path / "user", set_up, commands)
    table = project / "tuned.csv"
    table.write_text(f"arch,M,N,K,id\ngfx942,*,*,*,{SMALL}\n")
    cmake_build(project, tmp_path / "build", set_up, "-G", generator)
    assert run(tmp_path / "build/user") == "tile 64, 1 7 8 text"
    assert "Configuring" not in run("cmake", "--build", tmp_path / "build")

    with_own_source = "3af1671f925a"
    table.write_text(f"{table.read_text()}gfx942,*,*,*,{with_own_source}\n")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/user") == "tile 64, tile 128, 1 7 8 text"


def test_gpu_targets_that_the_library_lacks_are_warned_of(cli, tmp_path):
    cli("generate", f"--id={SMALL}", "-o", tmp_path / "out")
    configure = ("cmake", "-S", "out", "-B", "build", *SET_UPS["hipcc"])
    targets = "-DGPU_TARGETS=gfx942:xnack-;gfx90a"
    done = subprocess.run([*configure, targets], cwd=tmp_path, capture_output=True, check=True)
    assert re.findall(rb"GPU_TARGETS has (\w+)", done.stderr) == [b"gfx90a"]


def test_a_consumer_with_gpu_features_and_no_flags_gets_optimised_kernels(cli, tmp_path):
    cli("generate", f"--id={SMALL}", "-o", tmp_path / "out")
    (tmp_path / "main.cpp").write_text('#include "ck_gen/instances.hpp"\nint main() {}')
    # HIP's own package adds this option, through `hip::device`.
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.21)
        project(user CXX)
        add_subdirectory(out)
        add_executable(user main.cpp)
        target_link_libraries(user PRIVATE ck_gen::instances)
        target_compile_options(user PRIVATE --offload-arch=${GPU_TARGETS})
    """)
    settings = f"-DCMAKE_CXX_COMPILER={CLANG}", "-DCMAKE_BUILD_TYPE=None"
    run("cmake", ".", "-Bbuild", *settings, "-DGPU_TARGETS=gfx942:xnack-", cwd=tmp_path)
    commands = run("cmake", "--build", tmp_path / "build", "-j2", "--verbose").splitlines()
    assert all(" -O3 " in line for line in commands if re.search(r" -c \S*shard", line))
    assert [line for line in commands if re.search(r"gfx942:xnack-.* -c \S*shard", line)]


def test_another_ck_is_noticed(cli, tree, tmp_path):
    cli("generate", f"--id={SMALL}", "-o", tmp_path / "out")
    configure = ("cmake", "-S", tmp_path / "out", "-B", tmp_path / "build", *SET_UPS["hipcc"])
    run(*configure, f"-DCK_GEN_CK_DIR={tree}")
    edit(tree / GEMM_HEADER, "PermuteB = false", "PermuteB = true")
    with pytest.raises(AssertionError, match=r"CMake Error at cmake/same_ck\.cmake"):
        run(*configure)
    run(*configure, "-DCK_GEN_ALLOW_OTHER_CK=ON")


def test_a_drop_in_package_answers_as_cks_does_and_keeps_the_users_folders(cli, tmp_path):
    (tmp_path / "own headers").mkdir()
    options = "--drop-in", "--name=composable_kernel", f"-I{tmp_path}/own headers"
    cli("generate", *options, f"--id={SMALL}", "-o", tmp_path / "out")
    cmake_build(tmp_path / "out", tmp_path / "build", "hipcc")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    ways = "find_package(composable_kernel 1.0.0 REQUIRED COMPONENTS gemm)", "add_subdirectory(out)"
    for number, way in enumerate(ways):
        (tmp_path / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.21)
            project(user CXX)
            {way}
            get_target_property(folders composable_kernel::instances INTERFACE_INCLUDE_DIRECTORIES)
            if(TARGET composable_kernel::device_gemm_operations)
              message(STATUS "${{folders}}")
            endif()
        """)
        settings = *SET_UPS["hipcc"], f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"
        assert "/own headers" in run("cmake", tmp_path, f"-B{tmp_path}/{number}", *settings)
