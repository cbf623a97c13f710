"""The cases in `fixtures/cases`, whose README describes their files."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tools.support.paths import LIBRARY, MINI, ROOT
from tools.support.toolchain import run

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CASES = ROOT / "fixtures/cases"
NAMES = sorted(file.parent.name for file in CASES.glob("*/case.toml"))

# Runs in a process of its own, which imports the wheel as PyTorch would.
PRINT_OPS = """
from ck4inductor.batched_universal_gemm.gen_instances import gen_ops_library as batched
from ck4inductor.grouped_conv_fwd.gen_instances import gen_conv_ops_library as conv
from ck4inductor.universal_gemm.gen_instances import gen_ops_library as gemm

for ops in filter(None, [gemm(), batched(), conv()]):
    print(type(ops[0]).__name__)
    for op in ops:
        id_, parent, rules = op.provenance
        tile = f"{op.m_per_block}x{op.n_per_block}x{op.k_per_block}"
        padding = op.gemm_specialization.split("::")[-1]
        origin = f"{rules} of {parent}" if rules else "a row of the library"
        print(f"  {id_}  {op.a_element_dtype:5} {tile:11} {padding:11} {origin}")
print(f"\\n{gemm()[0].provenance[0]} in full")
for name, value in gemm()[0].dict_items():
    print(f"  {name} = {value}")
"""


class FileInCase(SingleFileSnapshotExtension):
    """The snapshot with the name `case/file` is that file of `fixtures/cases`."""

    _write_mode = WriteMode.TEXT

    @classmethod
    def get_location(cls, *, test_location, index):
        return str(CASES / index)

    @classmethod
    def matches_test_location(cls, *, test_location, snapshot_location):
        return Path(snapshot_location).is_relative_to(CASES)


def parsed(ck_gen):
    return "\n".join(ck_gen("show", row["id"]) for row in manifest(ck_gen)["instances"])


def manifest(ck_gen):
    return json.loads(ck_gen("list", "--format=json"))


def rejected(ck_gen):
    rows = manifest(ck_gen)["rejections"]
    return "".join(f"{row['file']}:{row['line']}: {row['id']}: {row['reason']}\n" for row in rows)


def generated(pattern):
    def read(ck_gen):
        ck_gen("generate", "-o", "generated")
        return "\n".join(file.read_text() for file in sorted(Path("generated").glob(pattern)))

    return read


def start_of_reproducer(ck_gen):
    text = ck_gen("repro", manifest(ck_gen)["instances"][0]["id"])
    return "".join(re.split(r"(// The rest is the same.*\n)", text)[:2])


def wheel_ops(ck_gen):
    shutil.unpack_archive(ck_gen("inductor", "-o", "dist").strip(), "site", "zip")
    return run(sys.executable, "-c", PRINT_OPS, cwd="site")


OUTPUTS = {
    "parsed.txt": parsed,
    "list.txt": lambda ck_gen: ck_gen("list"),
    "check.txt": lambda ck_gen: ck_gen("check", status=1),
    "select.txt": lambda ck_gen: ck_gen("select"),
    "rejected.txt": rejected,
    "shard.cpp": generated("src/*/*.cpp"),
    "instances.hpp": generated("include/ck_gen/instances.hpp"),
    "registry.hpp": generated("include/ck_gen/registry.hpp"),
    "registry.cpp": generated("src/registry.cpp"),
    "dispatch.hpp": generated("include/ck_gen/dispatch.hpp"),
    "config.h": generated("include/ck/config.h"),
    "CMakeLists.txt": generated("CMakeLists.txt"),
    "manifest.json": generated("manifest.json"),
    "repro.cpp": start_of_reproducer,
    "launch.h": generated("include/ck_gen/launch.h"),
    "wheel_ops.txt": wheel_ops,
}


def settings(name):
    return tomllib.loads((CASES / name / "case.toml").read_text())


def kind_and_gpu(file_name):
    """`list.gfx950.txt` is `list.txt` for gfx950."""
    match file_name.split("."):
        case [stem, gpu, suffix]:
            return f"{stem}.{suffix}", gpu
        case _:
            return file_name, "gfx942"


def with_library(tree, library):
    for file in (tree / LIBRARY).glob("*/*"):
        file.unlink()
    shutil.copytree(library, tree / LIBRARY, dirs_exist_ok=True)
    return tree


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.pinned_tree] if "pinned" in settings(name) else [])
        for name in NAMES
    ],
)
def test_case(name, cli, tree, snapshot, tmp_path, monkeypatch, request):
    case = shutil.copytree(CASES / name, tmp_path / name)
    monkeypatch.chdir(case)
    ck = with_library(tree, case / "library") if (case / "library").is_dir() else MINI
    if "pinned" in settings(name):
        ck = request.getfixturevalue("pinned")
    arguments = shlex.split(settings(name)["arguments"])
    snapshot = snapshot.use_extension(FileInCase)
    for file_name in settings(name)["shows"]:
        kind, gpu = kind_and_gpu(file_name)

        def ck_gen(*command, status=0, gpu=gpu):
            return cli(*command, *arguments, "--arch", gpu, status=status, ck=ck).stdout

        text = OUTPUTS[kind](ck_gen).replace(str(case), "<case>")
        assert text
        assert str(tmp_path.parent) not in text and str(ROOT) not in text
        assert text == snapshot(name=f"{name}/{file_name}")


def test_every_kind_of_output_is_shown_and_no_snapshot_is_left_over():
    shown = {CASES / name / file for name in NAMES for file in settings(name)["shows"]}
    assert {kind_and_gpu(file.name)[0] for file in shown} == set(OUTPUTS)
    assert {file for file in CASES.glob("*/*") if kind_and_gpu(file.name)[0] in OUTPUTS} == shown
