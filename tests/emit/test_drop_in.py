"""Libraries for several GPUs and for CK's factory, on the miniature tree and with plain g++."""

import pytest

import ck_gen
from ck_gen import CkGenError
from tests.support.files import edit
from tools.support.paths import LIBRARY, MINI, MINI_HIP
from tools.support.toolchain import run

SMALL, LARGE = "3a9e4a49d238", "a55740cf9837"
PROGRAM = """
#include <iostream>
#include "ck/library/tensor_operation_instance/shorthand.hpp"
#include "mine/instances.hpp"
#include "ck/host_utility/device_prop.hpp"
namespace ck::tensor_operation::device::instance { void add_f16_default(List&), add_conv(List&); }
int main(int count, char** names) {
    namespace of_ck = ck::tensor_operation::device::instance;
    while(*++names) {
        ck::current_device = *names;
        of_ck::List list;
        of_ck::add_f16_default(list);
        of_ck::add_conv(list);
        for(auto& instance : list) std::cout << instance->GetTypeString() << ", ";
        std::cout << mine::make_instances<mine::BaseOperator>().size() << EXTRA << "\\n";
    }
}
"""


def answers(library, devices, extra='""'):
    """For each device: what CK's function adds, and how many instances the library offers."""
    sources = "".join(f'#include "{file}"\n' for file in sorted(library.glob("src/**/*.cpp")))
    headers = "".join(f'#include "{file}"\n' for file in library.glob("include/*/dispatch.hpp"))
    (library / "all.cpp").write_text(sources + headers + PROGRAM)
    folders = [f"-I{folder}/include" for folder in (library, MINI, MINI / "library")]
    run("c++", "-std=c++20", *folders, f"-I{MINI_HIP}", f"-DEXTRA={extra}", "all.cpp", cwd=library)
    return run(library / "a.out", *devices).splitlines()


def test_a_function_holds_the_selected_instances_under_cks_conditions(cli, tmp_path):
    cli("generate", "--drop-in", "--name=mine", f"--id={SMALL},{LARGE}", "-o", tmp_path)
    assert answers(tmp_path, ["gfx942", "gfx950", "other"]) == [
        "tile 256, tile 64, 2",
        "tile 256, 2",
        "tile 256, tile 64, 2",
    ]
    assert "void add_conv(" in "".join(f.read_text() for f in tmp_path.glob("src/drop_in*"))


def test_each_gpu_gets_only_its_own(cli, tmp_path):
    rows = f"gfx942,64,1024,4096,{SMALL}\ngfx950,64,1024,4096,{LARGE}\ngfx942,*,*,*,{LARGE}\n"
    (tmp_path / "t.csv").write_text(f"arch,M,N,K,id\n{rows}")
    options = "--arch=gfx942:xnack-;gfx950", "--drop-in", "--name=mine", "-o", tmp_path / "out"
    cli("generate", "--tuned", tmp_path / "t.csv", *options)
    choice = '" " << mine::dispatch("f16", "rcr", 64, 1024, 4096).value_or(mine::Choice{"none"}).id'
    assert answers(tmp_path / "out", ["gfx942", "gfx950", "gfx90a"], choice) == [
        f"tile 256, tile 64, 2 {SMALL}",
        f"tile 256, 1 {LARGE}",
        "0 none",
    ]
    cmake = (tmp_path / "out/CMakeLists.txt").read_text()
    (own,) = (tmp_path / "out").glob("src/*/gfx942_*")
    assert SMALL in own.read_text()
    assert '"--offload-arch=gfx942" ' in cmake.partition(own.name)[0].rpartition("GPUS")[2]
    assert [e.id for e in ck_gen.load(tmp_path / "out", arch="gfx950")] == [LARGE]


def test_two_kinds_of_fp8_do_not_share_a_library(cli, tmp_path):
    options = "generate", "--arch=gfx942", "--arch=gfx950", "-o", tmp_path
    cause = "one library can't hold the fp8 of gfx942 (FNUZ) and gfx950 (OCP)"
    assert f"{cause}; left out: 2 instances" in cli(*options).stderr
    assert cause in cli(*options, "--dtype=f8", status=1).stderr


def test_a_function_that_calls_one_of_another_source_holds_its_instances(tree, tmp_path):
    source = tree / LIBRARY / "gemm_universal/gemm_xdl_universal_f8_default.cpp"
    text = "void add_f16_default(List&);\nvoid add_all(List& list) { add_f16_default(list); }\n"
    edit(source, "} // namespace", f"{text}}} // namespace")
    ck_gen.generate(
        ck_gen.load(ck=tree, folders="gemm_universal").select(ids=LARGE), tmp_path, drop_in=True
    )
    (file,) = tmp_path.glob("src/drop_in*")
    assert LARGE in file.read_text().partition("void add_all(")[2].partition("}")[0]


@pytest.mark.parametrize(
    "name", ["", "9lives", "a b", "a;b", "ck", "default", "static-assert", "linux"]
)
def test_a_name_must_suit_cmake_and_cpp(mini, tmp_path, name):
    with pytest.raises(CkGenError, match="can't name a library"):
        ck_gen.generate(mini, tmp_path, name=name)


def test_an_empty_list_of_gpus_is_not_the_default(cli, tmp_path):
    assert "names no GPU" in cli("generate", "--arch=", "-o", tmp_path, status=2).stderr


def test_a_name_must_not_be_one_of_the_c_library(real, tmp_path):
    with pytest.raises(CkGenError, match="index already means something"):
        ck_gen.generate(real.select(ids="62f5640afeb9"), tmp_path, name="index")


def test_the_other_folders_of_a_factory_are_named_before_a_link_fails(pinned, tmp_path, caplog):
    catalog = ck_gen.load(ck=pinned, folders="grouped_conv2d_fwd").select(ids="999b0dc74d10")
    ck_gen.generate(catalog, tmp_path, drop_in=True)
    assert "the factory in grouped_convolution_forward.hpp links only with" in caplog.text
    assert "--folder grouped_conv3d_fwd" in caplog.text
