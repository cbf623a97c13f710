import pytest

import ck_gen
from ck_gen.compile.linking import run_on_objects
from ck_gen.families.shared.geometry import lds_bytes
from tools.support.toolchain import HIPCC, run, small_instance

pytestmark = pytest.mark.toolchain


def test_a_failed_link_names_the_missing_library(tmp_path):
    command = [HIPCC, "--offload-arch=gfx942", "-lnot_installed", "-o", "result"]
    assert "not_installed" in run_on_objects(list(map(str, command)), [], tmp_path)


def test_the_library_holds_the_good_instance_and_the_report_explains_the_others(
    real, pinned, tmp_path
):
    good = small_instance(real, "universal_gemm").typed
    broken = good.vary(a_cluster=(3, 16, 1))
    empty = good.vary(k_per_block=256, ak1=32, bk1=32)
    catalog = ck_gen.load(good, broken, empty, ck=pinned)
    report = ck_gen.compile_instances(catalog, tmp_path, compiler=HIPCC)
    results = {catalog[result.id].typed: result for result in report.results}
    assert [results[kernel].status for kernel in (good, broken, empty)] == ["ok", "failed", "empty"]
    assert "static assertion failed" in results[broken].error
    assert results[good].resources.lds_bytes == lds_bytes(good, catalog.gpu)
    assert results[good].resources.vgprs > 0 < results[good].resources.occupancy
    assert {problem.id for problem in ck_gen.check(catalog)} == {
        results[broken].id,
        results[empty].id,
    }

    (tmp_path / "main.cpp").write_text("""
        #include "ck_gen/instances.hpp"
        int main() { for(auto& entry : ck_gen::entries()) puts(entry.id.data()), entry.make(); }
    """)
    folders = (f"-I{tmp_path}/include", f"-I{pinned}/include")
    options = "-std=c++20", "--offload-arch=gfx942", *folders
    run(HIPCC, *options, "main.cpp", "-L.", "-lck_gen_instances", cwd=tmp_path)
    assert run(tmp_path / "a.out").split() == [results[good].id]
