"""A maintainer adds a family by adding one module, and edits nothing else."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import ck_gen
from tests.support.files import edit
from tools.support.paths import GEMM_HEADER, LIBRARY, MINI, ROOT
from tools.support.traces import write_chrome

FIELDS = """
import attrs

from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.fields import DTYPE, FLAG, POSITIVE, parameter, same_as
from ck_gen.families.shared.gemm import Gemm
from ck_gen.families.shared.rules import Rules, rule
from ck_gen.families.shared.tiled import DEVICE_HEADERS


@attrs.frozen(kw_only=True)
class NovelGemm(Gemm):
    family = "novel_gemm"
    template = "DeviceNovelGemm"
    interface = "DeviceGemmV2"
    header = f"{DEVICE_HEADERS}/device_gemm_xdl_cshuffle_v3.hpp"

    c_vector: int = parameter("CShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))
    flipped: bool = parameter("PermuteA", FLAG, default=False)
    pipeline = "novel"
"""
ABILITIES = """
    arguments = "novel, a, b, c"

    def rules(self):
        return Rules([is_small])

    @classmethod
    def kernel_names(cls):
        return [KernelName("kernel_novel", cls.header)]


@rule("novelty")
def is_small(kernel, gpu):
    if kernel.m_per_block > 128:
        yield "too large to be novel"
"""
KERNEL = "void ck::kernel_novel<ck::GridwiseNovel<64, 64, 64>, true>(int)"


@pytest.fixture(scope="module")
def novel_tree(tmp_path_factory):
    """The miniature tree, whose plain GEMM is now a template that ck-gen doesn't know."""
    tree = shutil.copytree(MINI, tmp_path_factory.mktemp("novel") / "ck")
    for file in (GEMM_HEADER, f"{LIBRARY}/gemm_universal/tables.hpp"):
        edit(tree / file, "DeviceGemm_Xdl_CShuffleV3", "DeviceNovelGemm")
    with (tree / GEMM_HEADER).open("a") as header:
        header.write("namespace ck { template <int MPerBlock, int NPerBlock, int KPerBlock>")
        header.write(" struct GridwiseNovel; }\n")
    return tree


@pytest.fixture(scope="module")
def before(novel_tree):
    return ck_gen.load(ck=novel_tree, folders="gemm_universal")


@pytest.fixture
def small(before):
    return before.select("m_per_block=64", "padding=Default").entries[0].id


@pytest.fixture
def with_module(novel_tree, tmp_path):
    """Gives the command line of a copy of ck-gen that has one more module."""
    for folder in ("ck_gen", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "shapes.csv").write_text("M,N,K\n64,64,4096\n")
    write_chrome(tmp_path / "trace.json", [[(KERNEL, 1)]])

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "ck_gen", *arguments, "--folder=gemm_universal"]
        env = {**os.environ, "CK_DIR": str(novel_tree)}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def add(text):
        (tmp_path / "ck_gen/families/novel_gemm.py").write_text(text)
        return run

    return add


def test_every_command_takes_it_up_and_no_id_changes(with_module, before, small, tmp_path):
    run = with_module(FIELDS + ABILITIES)
    assert "novel_gemm" in run("list", "--help").stdout

    (tmp_path / "saved.json").write_text(ck_gen.listing(before, "json"))
    listed = run("list", "saved.json", "--family=novel_gemm", "--where=flipped=0", "--format=json")
    assert {row["id"] for row in json.loads(listed.stdout)["instances"]} == {e.id for e in before}
    assert {entry.family for entry in before} == {None}

    assert run("check", status=1).stdout.count("too large to be novel [novelty") == 2
    assert small in run("select", "--shapes=shapes.csv").stdout
    assert "MakeArgumentPointer(it.novel, it.a, it.b, it.c)" in run("repro", small).stdout
    assert small in run("trace", "trace.json").stdout


def test_each_command_names_what_it_lacks(with_module, small):
    run = with_module(FIELDS)
    lacks = "the family novel_gemm defines no"
    assert f"{lacks} rules()" in run("check", status=1).stderr
    assert f"{lacks} rules()" in run("select", "--shapes=shapes.csv", status=1).stderr
    assert f"{lacks} arguments" in run("repro", small, status=1).stderr
    assert f"{lacks} kernel_names()" in run("trace", "trace.json").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"novel_gemm"', '"novel"', 'defines no class with family = "novel_gemm"'),
        ('interface = "DeviceGemmV2"', "", "the family novel_gemm defines no interface"),
        (
            "shared.gemm import Gemm",
            "universal_gemm import UniversalGemm as Gemm",
            "derives from universal_gemm, and so would run as that",
        ),
    ],
)
def test_a_wrong_definition_is_explained(with_module, old, new, message):
    assert message in with_module(FIELDS.replace(old, new))("list", status=1).stderr
