"""`package` with a stand-in compiler, whose programs say what the test tells them to."""

import json
import zipfile

import pytest

WRONG = 'echo "wrong: $1: 3 of 4 values differ"; exit 1'
DECLINES = 'for p; do echo "declined: $p"; done; exit 3'


@pytest.fixture
def package(cli, compiler, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,dtype,layout\n8192,8192,512,f16,rcr\n")

    def run(*options, name="own", status=0):
        common = "--compiler", compiler, f"--name={name}", "-o", tmp_path / "dist"
        shapes = options or ("--shapes", tmp_path / "s.csv")
        return cli("package", *shapes, *common, status=status, GPU="gfx942")

    return run


def test_the_same_input_gives_the_same_wheel_and_another_replaces_it(package, tmp_path):
    first = package().stdout
    content = (wheel := tmp_path / "dist" / first.strip()).read_bytes()
    assert (package().stdout, wheel.read_bytes()) == (first, content)
    other_name, second = package(name="other").stdout, package("--id=3a9e4a49d238").stdout
    assert second != first
    assert {f"{each}\n" for each in tmp_path.glob("dist/*.whl")} == {other_name, second}


def test_a_wrong_kernel_is_never_packed_and_the_hint_takes_another(package, tmp_path):
    (tmp_path / "driver-128").write_text(WRONG)
    error = package(status=1).stderr
    assert "d06124945d80: wrong on gfx942" in error and not (tmp_path / "dist").exists()
    (tmp_path / "driver-128").unlink()
    hint = error.partition("--where '")[2].partition("'")[0]
    wheel = package("--shapes", tmp_path / "s.csv", "--where", hint).stdout.strip()
    assert b"d06124945d80" not in zipfile.ZipFile(wheel).read("own/manifest.gfx942.json")


def test_a_kernel_that_cant_be_judged_is_named(package, tmp_path):
    (tmp_path / "driver-128").write_text(DECLINES)
    result = package("--id=d06124945d80,3a9e4a49d238")
    assert "d06124945d80 is packed, but not verified on gfx942" in result.stderr
    report = zipfile.ZipFile(result.stdout.strip()).read("own/verified.gfx942.json")
    assert sorted(each["status"] for each in json.loads(report)["instances"]) == [
        "right",
        "unjudged",
    ]


@pytest.mark.parametrize("name", ["my-kernels", "torch", "json", "class", "a__b", "../up", "1st"])
def test_a_name_that_python_cant_have_is_refused_at_once(package, calls, name):
    assert "can't name a Python package" in package(name=name, status=2).stderr
    assert calls() == []


def test_one_scale_for_a_whole_tensor_asks_for_row_wise_kernels(package, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,dtype,layout\n64,64,64,f8/f8/bf16+tensorwise,rcr\n")
    error = package("--shapes", tmp_path / "s.csv", "--no-derived", status=1).stderr
    assert "can run 64x64x64 f8/f8/bf16+rowwise" in error


def test_it_never_packs_all_of_ck_unasked(package):
    assert "say what to pack" in package("--lean", status=2).stderr
