"""The guard around each instance, and the mended pipelines."""

import re

import pytest

import ck_gen
from ck_gen.ck.tree import find_tree
from ck_gen.emit.patches.races import mended_header, race_of
from tools.support.paths import MINI, MINI_HIP
from tools.support.toolchain import run

PROGRAM = """
#include <iostream>
#include "ck/tensor_operation/gpu/device/interfaces.hpp"
#include "ck_gen/registry.hpp"
int main(int, char** words) {
    ck::tensor_operation::device::GemmArgument gemm;
    const auto instance = ck_gen::make_instance(words[1]);
    while(std::cin >> gemm.M >> gemm.N >> gemm.K >> gemm.StrideC >> gemm.KBatch) {
        gemm.StrideA = gemm.StrideB = gemm.K;
        std::cout << instance->IsSupportedArgument(&gemm);
    }
}
"""


def test_an_instance_declines_what_it_would_compute_wrongly(gemm, tmp_path):
    catalog = ck_gen.load(gemm, gemm.vary(m_xdl_per_wave=3), ck=MINI)
    broken, sound = sorted(catalog, key=lambda entry: entry.typed == gemm)
    ck_gen.generate(catalog, tmp_path)
    (tmp_path / "a.cpp").write_text(PROGRAM)
    sources = "a.cpp", *tmp_path.glob("src/**/*.cpp")
    folders = "-Iinclude", f"-I{MINI}/include", f"-I{MINI_HIP}"
    run("c++", "-std=c++20", *folders, *sources, "-o", "a", cwd=tmp_path)

    def answers(entry, *problems, **environment):
        return run(tmp_path / "a", entry.id, input=" ".join(problems), env=environment)

    packed, with_gaps = "16 128 1024 128", "16 128 1024 384"
    assert answers(sound, packed, "1", packed, "4", with_gaps, "1", with_gaps, "4") == "1110"
    assert answers(sound, "3 16 128 1073741824 1", "32768 128256 4096 128256 1") == "00"
    assert answers(broken, packed, "1") == "0"
    assert answers(broken, packed, "1", CK_GEN_RUN_BROKEN="1") == "1"


@pytest.mark.parametrize("family", ["gemm_preshuffled", "gemm_block_scale_preshuffled"])
def test_only_the_racing_pipeline_is_mended_and_the_library_says_so(
    libraries, family, tmp_path, caplog
):
    instances = libraries("gfx942").select(family=family)
    v1, v3 = (instances.select(f"pipeline={name}").entries[0] for name in ("v1", "v3"))
    with caplog.at_level("INFO"):
        written = ck_gen.generate(instances.select(ids=[v1.id, v3.id]), tmp_path)
    assert "unlike CK's, the pipeline of 1 instance is mended" in caplog.text
    shards = [(tmp_path / name).read_text() for name in written.files if "/shard" in name]
    assert {("/mended/blockwise" in text, v3.id in text) for text in shards} == {
        (True, True),
        (False, False),
    }
    assert ck_gen.load(*tmp_path.glob("src/*/*.cpp")) == instances.select(ids=[v1.id, v3.id])


def test_the_mended_kernels_have_names_of_their_own(libraries):
    entry = libraries("gfx942").select("pipeline=v3", family="gemm_preshuffled").entries[0]
    header = mended_header(entry, find_tree(None))
    assert re.search("(?m)^#define kernel_\\w+_2lds \\w+_mended$", header)


@pytest.mark.parametrize("family", ["gemm_preshuffled", "gemm_block_scale_preshuffled"])
def test_a_race_that_cannot_be_mended_is_named_and_left_out(libraries, cli, tree, tmp_path, family):
    instances = libraries("gfx942").select(family=family)
    v1, v3 = (instances.select(f"pipeline={name}").entries[0] for name in ("v1", "v3"))
    (manifest := tmp_path / "two.json").write_text(
        ck_gen.listing(instances.select(ids=[v1.id, v3.id]), "json")
    )
    assert f"[race, {v3.id}]" in cli("check", manifest, ck=tree, status=1).stdout
    listed = cli("list", manifest, ck=tree).stdout
    assert (v1.id in listed, v3.id in listed) == (True, False)
    assert v3.id in cli("list", manifest, "--id", v3.id, ck=tree).stdout

    patch = race_of(v3).patch
    (tree / "include" / patch.header).parent.mkdir(parents=True)
    (tree / "include" / patch.header).write_bytes(patch.applied_in(find_tree(None)))
    cli("check", manifest, ck=tree)
    assert mended_header(v3, find_tree(tree)) is None
