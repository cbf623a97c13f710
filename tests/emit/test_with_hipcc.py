import pytest

import ck_gen
from tools.compile_operations import one_of_each
from tools.support.paths import V3_FAMILIES
from tools.support.toolchain import CLANG, HIPCC, device_assembly, run, small_instance
from tools.support.traces import traced_ids

pytestmark = pytest.mark.toolchain


def test_a_cmake_project_builds_links_and_finds_an_instance_of_each_family(real, tmp_path):
    entries = [small_instance(real, family) for family in V3_FAMILIES]
    ck_gen.generate(real.select(ids=[entry.id for entry in entries]), tmp_path / "the library")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user CXX)
        add_subdirectory("the library" instances)
        add_executable(user main.cpp)
        target_link_libraries(user PRIVATE ck_gen::instances)
    """)
    (tmp_path / "main.cpp").write_text("""
        #include <iostream>
        #include "ck_gen/instances.hpp"
        int main(int, char** argv) { std::cout << ck_gen::make_instance(argv[1])->GetTypeString(); }
    """)
    build = tmp_path / "build"
    run("cmake", "-S", tmp_path, "-B", build, f"-DCMAKE_CXX_COMPILER={HIPCC}")
    commands = run("cmake", "--build", build, "-j2", "--verbose")
    assert "-mllvm -enable-post-misched=0" in commands and "-fno-offload-uniform-block" in commands

    for entry in entries:
        text = run(build / "user", entry.id)
        assert text.startswith(
            ("DeviceGemmXdlUniversal", "DeviceBatchedGemm", "DeviceGroupedConvFwd")
        )
        assert "BlkGemmPipelineVersion: v1" in text
    objects = list(build.rglob("shard*.o"))
    assert len(objects) == 3
    for file in objects:
        assert "v_mfma" in device_assembly(file, tmp_path)
    traced = [ids for file in objects for ids in traced_ids(file, real, tmp_path)]
    assert [entry.id for entry in entries if not any(entry.id in ids for ids in traced)] == []
    assert sorted(map(len, traced)) == [1, 1, 2]  # a convolution's name hides its layout


def test_the_header_of_the_whole_library_compiles(real, pinned, tmp_path):
    ck_gen.generate(real, tmp_path)
    header = tmp_path / "include/ck_gen/instances.hpp"
    host = ("-x", "hip", "--cuda-host-only", "--offload-arch=gfx942", "-std=c++20", "-fsyntax-only")
    run(CLANG, *host, f"-I{tmp_path}/include", f"-I{pinned}/include", header)
    counts = [
        int(line.split()[-1]) for line in header.read_text().splitlines() if "// Instances:" in line
    ]
    assert sum(counts) == len(real)


def test_a_wmma_operation_passes_the_device_pass(pinned):
    catalog = ck_gen.load(ck=pinned, arch="gfx1151", folders="gemm_universal")
    chosen = one_of_each(catalog.keep(lambda entry: entry.family not in V3_FAMILIES))
    report = ck_gen.compile_instances(chosen, compiler=HIPCC, device_only=True)
    assert [(result.status, result.error) for result in report.results] == [("ok", "")]
