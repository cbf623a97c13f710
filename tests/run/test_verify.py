"""`verify` with a stand-in compiler, whose programs are shell scripts on a pretended GPU."""

import json

import pytest

import ck_gen
from ck_gen import CkGenError, GemmShape
from tools.support.paths import MINI


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    monkeypatch.setenv("GPU", "gfx942:sramecc+:xnack-")


def test_each_instance_gets_its_own_verdict(gemm, compiler, tmp_path):
    scripts = {
        32: 'echo "right: $1"; echo "wrong: $2: 3 of 4 values differ"; exit 1',
        48: 'echo "right: $1"; kill -SEGV $$',
        64: "sleep 600",
        96: 'for p; do echo "declined: $p"; done; exit 3',
        112: 'echo "declined: $1"; echo "unproven: $2"; exit 3',
        160: 'echo "declined: $1"; echo "right: $2"; exit 3',
        192: 'echo "right: $1"',
    }
    for rows, script in scripts.items():
        (tmp_path / f"driver-{rows}").write_text(script)
    catalog = ck_gen.load(*(gemm.vary(m_per_block=rows) for rows in (1, *scripts, 128)), ck=MINI)
    sizes = ["1x2x3", GemmShape(4, 5, 6)]
    report = ck_gen.verify(catalog, sizes, compiler=compiler, timeout=4, jobs=8)

    first, second = "M=1,N=2,K=3,B=1,split_k=1", "M=4,N=5,K=6,B=1,split_k=1"
    assert {catalog[r.id].typed.m_per_block: (r.status, r.cause) for r in report.results} == {
        1: ("failed", "compile: failed: ck/a.hpp:7:1: error: static assertion failed"),
        32: ("wrong", f"{second}: 3 of 4 values differ"),
        48: ("failed", f"{second}: crashed: Segmentation fault"),
        64: ("failed", f"{first}: still running after 4 s"),
        96: ("unjudged", f"it declines every problem, such as {first}"),
        112: (
            "unjudged",
            "the reference is all one value, which proves nothing; try verify --epilogue-state",
        ),
        128: ("right", ""),
        160: ("right", ""),
        192: ("failed", f"{second}: right: {first}"),
    }
    assert (report.device, report.ok) == ("gpu", False)


def test_it_uses_what_compile_has_cached_and_says_where_it_ran(cli, compiler, calls):
    options = "--family=batched_gemm", "--compiler", compiler
    cli("compile", *options)
    compiled = calls()
    result = cli("verify", *options, "--format=json")
    assert calls() == compiled
    assert {row["status"] for row in json.loads(result.stdout)["instances"]} == {"right"}
    assert "run on a gfx942 GPU" in result.stderr


def test_what_cannot_be_run_is_unjudged_and_not_compiled(cli, compiler, calls):
    no_family = cli("verify", "--folder=gemm_b_scale", "--compiler", compiler, status=1)
    assert "unjudged" in no_family.stdout and "it has no family" in no_family.stdout
    other_gpu = cli("verify", "--arch=gfx908", "--compiler", compiler, status=1)
    assert "gfx950, gfx1100, gfx1201, but not gfx908" in other_gpu.stdout
    assert calls() == []
    for result in (no_family, other_gpu):
        assert "no problem was run" in result.stderr and "run on" not in result.stderr


def test_a_gpu_that_is_asked_for_must_be_there(cli, compiler):
    result = cli("verify", "--device=gpu", "--compiler", compiler, status=1, GPU="gfx1100")
    assert "this machine has no gfx942, only gfx1100" in result.stderr


def test_each_row_of_a_table_is_run_with_its_own_k_and_split(gemm, compiler, tmp_path):
    catalog = ck_gen.load(gemm.vary(c_op="ck::my::Gate"), ck=MINI)
    table = tmp_path / "t.csv"
    table.write_text(f"arch,M,N,K,split_k,id\ngfx942,4000,8192,6144,3,{catalog.entries[0].id}\n")
    (result,) = ck_gen.verify(catalog, compiler=compiler, tuned=table, epilogue_state=[2]).results
    splits = [problem for problem in result.right if "split_k=1" not in problem]
    assert splits == [
        "M=160,N=128,K=6144,B=1,split_k=3,state=2.0",
        "M=4000,N=8192,K=6144,B=1,split_k=3,sample=1,state=2.0",
    ]


def test_an_instance_that_refuses_its_row_is_unjudged(gemm, compiler, tmp_path):
    catalog = ck_gen.load(gemm.vary(c_op="Relu"), ck=MINI)
    table = tmp_path / "t.csv"
    table.write_text(f"arch,M,N,K,split_k,id\ngfx942,64,64,4096,2,{catalog.entries[0].id}\n")
    (refused,) = ck_gen.verify(catalog, compiler=compiler, tuned=table).results
    assert (refused.status, bool(refused.right)) == ("unjudged", True)
    assert "it refuses its row 64x64x4096" in refused.cause


def test_a_size_goes_to_the_instances_of_its_kind(mini, compiler):
    one_of_each = [
        mini.select(family=name).entries[0].id for name in ("universal_gemm", "grouped_conv_fwd")
    ]
    catalog = mini.select(ids=one_of_each)
    report = ck_gen.verify(catalog, "8x8x8", compiler=compiler)
    assert {catalog[result.id].family: result.status for result in report.results} == {
        "universal_gemm": "right",
        "grouped_conv_fwd": "unjudged",
    }


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("Q=1", "unknown size 'Q'"),
        ("1000000x1000000x64", "more than 68,719,476,736 elements"),
    ],
)
def test_a_size_that_suits_no_instance_is_refused_at_once(mini, compiler, calls, size, message):
    with pytest.raises(CkGenError, match=message):
        ck_gen.verify(mini.select(family="universal_gemm"), ["8x8x8", size], compiler=compiler)
    assert calls() == []
