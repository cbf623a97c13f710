"""The manual holds true.

Each command of a `console` block runs in a shell, on the pinned tree, and must print what stands
below it. `...` stands for any lines, or within a line for any text. A page's commands share a
folder, with a file for each block that has a `title="name"`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ck_gen
from ck_gen.families import all_families
from tools.support.paths import ROOT
from tools.support.toolchain import ROCM

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
COMPILING = "compiling", "launcher", "library", "package", "porting", "verifying"
NEEDS_HIPCC = ["README.md", *(f"docs/{name}.md" for name in COMPILING)]
FOR_MAINTAINERS = ["docs/architecture.md", "docs/benchmarks.md"]


def commands(text):
    """Each command, with the output that is shown for it."""
    for block in re.findall(r"(?ms)^```console\n(.*?)^```", text):
        before, *examples = re.split(r"(?m)^\$ ", block)
        assert not before, "a console block starts with a command"
        for example in examples:
            command, _, shown = example.partition("\n")
            yield command, shown


def agrees(shown, printed):
    patterns = [
        r"(?:.*\n)*" if line == "...\n" else ".*".join(map(re.escape, line.split("...")))
        for line in shown.splitlines(keepends=True)
    ]
    return re.fullmatch("".join(patterns), printed) is not None


def run_examples(text, folder):
    for name, content in re.findall(r'(?ms)^```\w+ title="(.*?)"\n(.*?)^```', text):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "LC_ALL": "C"}
    env |= dict.fromkeys(["PIP_TARGET", "PYTHONPATH"], f"{folder}/site") | {"PIP_NO_DEPS": "1"}
    for command, shown in commands(text):
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == (1 if ": error: " in shown else 0), f"{command}\n{done.stderr}"
        assert agrees(shown, done.stdout), f"{command} printed:\n{done.stdout}"


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.toolchain] if page in NEEDS_HIPCC else [])
        for page in PAGES
    ],
)
def test_each_command_prints_what_is_shown(page, pinned, tmp_path, monkeypatch):
    if page in NEEDS_HIPCC:
        monkeypatch.setenv("ROCM_PATH", str(ROCM))
    run_examples((ROOT / page).read_text(), tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if page not in FOR_MAINTAINERS])
def test_each_page_opens_with_a_command_and_its_output(page):
    opening = (ROOT / page).read_text().partition("\n## ")[0]
    assert any(shown.strip(".\n") for _, shown in commands(opening))


@pytest.mark.parametrize(
    "example",
    [
        "$ echo a\nb\n",
        "$ echo a\n",
        "$ echo a >&2\na\n",
        "$ echo a; false\na\n",
        "$ seq 3\n1\n...\n2\n",
        "$ seq 3\n1...3\n",
    ],
)
def test_a_false_example_fails(example, tmp_path):
    run_examples("```console\n$ seq 11\n1\n...\n1...\n```", tmp_path)
    with pytest.raises(AssertionError):
        run_examples(f"```console\n{example}```", tmp_path)


def test_the_table_of_families():
    page = (ROOT / "docs/python.md").read_text()
    table = page.partition("| name | class | CK template |")[2].partition("\n\n")[0]
    documented = set(re.findall(r"\| `(\w+)` \| `(\w+)` \| `(\w+)` \|", table))
    assert documented == {(each.family, each.__name__, each.template) for each in all_families()}
    public = {name for name in ck_gen.__all__ if hasattr(getattr(ck_gen, name), "vary")}
    assert {class_name for _, class_name, _ in documented} == public


def test_every_public_name_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert [
        name for name in ck_gen.__all__ if not (getattr(ck_gen, name) and f"`{name}" in page)
    ] == []


def test_every_local_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "fixtures/cases/README.md"]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / (file or page.name)).read_text(errors="ignore")
            headings = re.findall(r"(?m)^#+ (.*)", target)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in ["", *anchors], (page.name, file)
