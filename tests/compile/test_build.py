import json
import signal
import subprocess
import sys
import zipfile

import pytest

import ck_gen
from ck_gen import CkGenError
from ck_gen.compile.resources import Resources
from tests.support.files import edit
from tests.support.waiting import has_ended, wait_until
from tools.support.paths import GEMM_HEADER, MINI, ROOT


def with_tiles(gemm, *tiles, ck=MINI):
    kernels = (gemm.vary(m_per_block=rows, m_xdl_per_wave=max(rows // 64, 1)) for rows in tiles)
    return ck_gen.load(*kernels, ck=ck)


def test_each_instance_gets_its_own_verdict(gemm, compiler, tmp_path):
    (tmp_path / "hold-3").touch()
    catalog = with_tiles(gemm, 1, 2, 3, 128)
    report = ck_gen.compile_instances(catalog, compiler=compiler, timeout=3, jobs=4)
    by_tile = {catalog[result.id].typed.m_per_block: result for result in report.results}
    assert {rows: r.status for rows, r in by_tile.items()} == {
        1: "failed",
        2: "empty",
        3: "unfinished",
        128: "ok",
    }
    assert by_tile[1].error == "ck/a.hpp:7:1: error: static assertion failed"
    assert by_tile[128].resources == Resources(100, 40, 0, 32768, 2)

    (tmp_path / "hold-3").unlink()
    assert ck_gen.compile_instances(catalog, compiler=compiler).compiled == 1


def test_cks_options_are_used_where_accepted(mini, compiler):
    chosen = mini.select("dtype=f16", "padding=Default", "pipeline=v1")
    (result,) = ck_gen.compile_instances(chosen, compiler=compiler).results
    assert result.flags[-4:] == (
        "-mllvm",
        "-enable-post-misched=0",
        "-mllvm",
        "-greedy-reverse-local-assignment=1",
    )


def test_the_cache_goes_by_content(gemm, compiler, tree):
    def compiled(ck):
        return ck_gen.compile_instances(with_tiles(gemm, 128, ck=ck), compiler=compiler).compiled

    assert [compiled(MINI), compiled(MINI), compiled(tree)] == [1, 0, 0]
    edit(tree / GEMM_HEADER, "return true", "return false")
    assert compiled(tree) == 1
    edit(compiler, "stand-in version", "newer version")
    assert compiled(tree) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_stops_the_compiler_and_the_next_run_resumes(
    gemm, compiler, calls, tmp_path, stop
):
    catalog = with_tiles(gemm, 128, 64)
    (tmp_path / "m.json").write_text(ck_gen.listing(catalog, "json"))
    (tmp_path / "hold-64").touch()
    command = [sys.executable, "-m", "ck_gen", "compile", tmp_path / "m.json", "--ck", MINI]
    with subprocess.Popen(
        [*command, "--compiler", compiler, "-j2"],
        stderr=subprocess.PIPE,
        # A shell starts background jobs with SIGINT ignored, and their children inherit that.
        preexec_fn=lambda: [
            signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as run:
        assert any(b"1 of 2" in line for line in run.stderr)
        held = wait_until(lambda: [pid for rows, pid, *_ in calls() if rows == 64])
        run.send_signal(stop)
        assert b"Traceback" not in run.stderr.read()
    wait_until(lambda: has_ended(held[0]))
    (tmp_path / "hold-64").unlink()
    assert ck_gen.compile_instances(catalog, compiler=compiler).compiled == 1


def test_a_report_drops_spilling_instances(cli, mini, compiler, tmp_path):
    report = tmp_path / "report.json"
    report.write_text(cli("compile", "--compiler", compiler, "--format=json").stdout)
    spilling = {entry.id for entry in mini.select("m_per_block=256")}

    def generated(*options):
        cli("generate", "-o", tmp_path / "out", "--report", report, *options)
        return {entry.id for entry in ck_gen.load(tmp_path / "out/manifest.json")}

    assert generated("--keep-spilling") - generated() == spilling
    wheel = cli("inductor", "-o", tmp_path / "dist", "--report", report).stdout.strip()
    left_out = json.loads(zipfile.ZipFile(wheel).read("ck4inductor/data/left_out.json"))
    assert [row["reason"] for row in left_out] == ["spills 5 registers"]
    assert "is for gfx942" in cli("list", "--report", report, "--arch=gfx950", status=1).stderr


def test_a_missing_or_useless_compiler_is_one_clear_error(mini):
    with pytest.raises(CkGenError, match="absent-cc: no such compiler"):
        ck_gen.compile_instances(mini, compiler="absent-cc")
    with pytest.raises(CkGenError, match="cannot compile HIP for gfx942"):
        ck_gen.compile_instances(mini, compiler="g++")


def test_a_compiler_that_is_too_new_for_the_tree_is_one_clear_error(mini, compiler):
    (compiler.parent / "too-new").touch()
    with pytest.raises(CkGenError, match=r"a\.hpp:170.*stand-in version.* with --ck"):
        ck_gen.compile_instances(mini, compiler=compiler)


def test_a_stored_version_1_report_still_opens(mini):
    report = ck_gen.CompileReport.read(ROOT / "fixtures/stored/compile-report-v1.json")
    assert [result.status for result in report.results] == ["ok", "ok", "failed", "empty"]
    assert len(mini) - len(report.drop_from(mini)) == 3


def test_instances_share_sources_and_keep_their_own_results(gemm, compiler, calls):
    catalog = with_tiles(gemm, 64, 128, 192, 256)
    report = ck_gen.compile_instances(catalog, compiler=compiler, jobs=1)
    assert [size for *_, size in calls()] == [4]
    spills = {catalog[r.id].typed.m_per_block: r.resources.spills for r in report.results}
    assert spills == {64: 0, 128: 0, 192: 0, 256: 5}
    assert ck_gen.compile_instances(with_tiles(gemm, 64, 320), compiler=compiler).compiled == 1


def test_a_source_that_hangs_is_halved(gemm, compiler, calls, tmp_path):
    (tmp_path / "hold-64").touch()
    report = ck_gen.compile_instances(
        with_tiles(gemm, 64, 128), compiler=compiler, jobs=1, timeout=3
    )
    assert sorted(result.status for result in report.results) == ["ok", "unfinished"]
    assert [size for *_, size in calls()] == [2, 1, 1]


def test_an_instance_depends_only_on_its_own_headers(gemm, compiler, tree, tmp_path):
    def compiled(*more):
        catalog = ck_gen.load(gemm, *more, ck=tree, include_dirs=tmp_path)
        return ck_gen.compile_instances(catalog, compiler=compiler).compiled

    (tmp_path / "gain.hpp").write_text('#define INNER "inner.hpp"\n#include INNER\nstruct Gain {};')
    (tmp_path / "inner.hpp").write_text("")
    own = gemm.vary(c_op="::Gain", includes="gain.hpp")
    assert [compiled(), compiled(own), compiled(own)] == [1, 1, 0]
    (tmp_path / "inner.hpp").write_text("// edited")
    (tree / "include/ck/unrelated.hpp").write_text("")
    assert compiled(own) == 1


def test_the_compilers_own_headers_count_too(gemm, compiler, tmp_path):
    def compiled():
        return ck_gen.compile_instances(with_tiles(gemm, 1), compiler=compiler).compiled

    (tmp_path / "system/hip").mkdir(parents=True)
    (tmp_path / "system/type_traits").touch()
    (tmp_path / "system/wrapper.h").write_text("#include <hip/damaged.h>")
    assert [compiled(), compiled()] == [1, 0]
    for content in ("garbage", "// repaired"):
        (tmp_path / "system/hip/damaged.h").write_text(content)
        assert [compiled(), compiled()] == [1, 0]


def test_a_result_is_not_cached_if_a_header_was_saved_meanwhile(gemm, compiler, tmp_path, caplog):
    (header := tmp_path / "gain.hpp").write_text("struct Gain {};")
    catalog = ck_gen.load(gemm.vary(c_op="::Gain", includes=str(header)), ck=MINI)
    reading = '    text = Path("instance.cpp")'
    saving = (
        f"    for text in ('// edited', 'struct Gain {{}};'): Path('{header}').write_text(text)\n"
    )
    edit(compiler, reading, saving + reading)
    assert ck_gen.compile_instances(catalog, compiler=compiler).compiled == 1
    assert f"{header} has changed during the run" in caplog.text
    edit(compiler, saving, "")
    assert [ck_gen.compile_instances(catalog, compiler=compiler).compiled for _ in "12"] == [1, 0]


@pytest.mark.parametrize(
    "fault",
    [
        "sys.exit('clang: error: unable to execute command: File size limit exceeded')",
        "sys.exit('fatal error: error in backend: IO failure on output stream')",
        "Path('instance.o').write_bytes(b'CCOB'); sys.exit()",
        "sys.exit()",
    ],
)
def test_a_fault_of_the_machine_is_unfinished_and_never_cached(gemm, compiler, fault):
    def status():
        (result,) = ck_gen.compile_instances(with_tiles(gemm, 128), compiler=compiler).results
        return result.status

    reading = '    text = Path("instance.cpp")'
    edit(compiler, reading, f"    {fault}\n{reading}")
    assert status() == "unfinished"
    edit(compiler, f"    {fault}\n", "")
    assert status() == "ok"


def test_a_kernel_that_does_not_link_has_failed(gemm, compiler):
    reading = '    text = Path("instance.cpp")'
    edit(compiler, reading, f"    sys.exit('lld: error: undefined hidden symbol: f()')\n{reading}")
    (result,) = ck_gen.compile_instances(with_tiles(gemm, 128), compiler=compiler).results
    assert result.status == "failed"
