"""Libraries for several GPUs and for CK's factory, on the real tree. docs/library.md has more."""

import itertools

import pytest

import ck_gen
from ck_gen.ck.tree import find_tree
from ck_gen.emit.driver import driver_source
from ck_gen.io.inputs import Inputs
from ck_gen.parse.source_text import split_source
from tools.confirm_registrations import LIBRARY, RECORDER
from tools.support.toolchain import (
    HIPCC,
    code_object,
    emulated,
    host_program,
    run,
    small_instance,
)

pytestmark = pytest.mark.toolchain

FOLDER = "gemm_universal_batched"
ASK_THE_FACTORY = f"""
#include "{LIBRARY}/gpu/{FOLDER}.hpp"
namespace device = ck::tensor_operation::device;
using Row = ck::tensor_layout::gemm::RowMajor;
using Col = ck::tensor_layout::gemm::ColumnMajor;
using Same = ck::tensor_operation::element_wise::PassThrough;
using Gemm = device::DeviceBatchedGemmV2MultiD<Row, Col, ck::Tuple<>, Row,
    ck::bhalf_t, ck::bhalf_t, ck::Tuple<>, ck::bhalf_t, Same, Same, Same>;
int main() {{
    for(auto& instance : device::instance::DeviceOperationInstanceFactory<Gemm>::GetInstances())
        printf("ck P%s\\n", instance->GetTypeIdName().c_str());
}}
"""


def factory(sources, folders, binary):
    """By GPU, the types that CK's factory returns, in order, when these sources define it."""
    includes, bodies = zip(*(split_source(Inputs(), file) for file in sources), strict=True)
    once = dict.fromkeys(itertools.chain(*includes))  # CK's tables have no include guard
    lines = [*(f"#include {name}" for name in once), *bodies, ASK_THE_FACTORY]
    host_program("\n".join(lines), binary, folders)
    return {gpu: run(binary, env={"GPU": gpu}).splitlines() for gpu in ("gfx942", "gfx950")}


def test_the_factory_returns_what_cks_registration_does(pinned, tmp_path):
    wanted = "dtype=bf16", "tile=224x256x64,16x16x64,16x16x128", "pipeline=v1,v3"
    catalogs = [ck_gen.load(arch=a, folders=FOLDER).select(*wanted) for a in ("gfx942", "gfx950")]
    library = ck_gen.generate(catalogs, tmp_path / "library", drop_in=True).folder
    folders = [library / "include", *find_tree(pinned).include_dirs]
    ours = factory(sorted(library.glob("src/**/*.cpp")), folders, tmp_path / "ours")

    recorder = tmp_path / LIBRARY / "add_device_operation_instance.hpp"
    recorder.parent.mkdir(parents=True)
    recorder.write_text(RECORDER)
    sources = sorted(find_tree(pinned).library.glob(f"{FOLDER}/*bf16_bf16_bf16/*.cpp"))
    cks = factory(sources, [tmp_path, *folders], tmp_path / "cks")

    assert len(ours["gfx942"]) == len(catalogs[0]) == len(ours["gfx950"]) + 1
    assert ours == {gpu: [name for name in cks[gpu] if name in ours["gfx942"]] for gpu in cks}


def test_a_library_for_two_gpus_is_right_on_both(real, pinned, tmp_path):
    entry = small_instance(real, "universal_gemm")
    catalogs = [ck_gen.load(entry.typed, arch=arch) for arch in ("gfx90a", "gfx942")]
    assert ck_gen.compile_instances(catalogs, tmp_path, compiler=HIPCC).ok
    for gpu in (catalog.gpu for catalog in catalogs):
        (tmp_path / "main.cpp").write_text(driver_source(entry, gpu))
        flags = "-std=c++20", "-w", "--cuda-host-only", "-Iinclude", f"-I{pinned}/include"
        run(HIPCC, *flags, "-c", "main.cpp", cwd=tmp_path)
        run(HIPCC, "main.o", "-L.", "-lck_gen_instances", cwd=tmp_path)
        assert code_object(tmp_path / "a.out", tmp_path, gpu.name).stat().st_size > 1000
        ended = emulated([tmp_path / "a.out", "M=32,N=32,K=256,B=1,split_k=1"], tmp_path, gpu.name)
        assert (ended.process.status, "right:" in ended.process.output) == (0, True)
