"""The manual's examples, on the pinned tree."""

import re
import shlex

import pytest

import ck_gen
from tools.support.paths import ROOT


def example(page, language):
    return re.search(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())[1]


def test_the_readme_shows_real_output(cli, pinned):
    command, _, shown = example("README.md", "console").partition("\n")
    assert cli(*shlex.split(command)[2:], ck=pinned).output == shown


def test_python_example(pinned, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("docs/python.md", "python"))
    assert len(ck_gen.load("two_gemms/manifest.json")) == 2


def test_spec_example(pinned, tmp_path):
    (tmp_path / "s.toml").write_text(example("docs/formats.md", "toml"))
    catalog = ck_gen.load(tmp_path / "s.toml", ck=pinned)
    assert {entry.typed.padding for entry in catalog} == {"MNKPadding"}
    assert len(catalog) + len(catalog.rejections) == 8


def test_every_public_name_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert [
        name for name in ck_gen.__all__ if not (getattr(ck_gen, name) and f"`{name}" in page)
    ] == []


@pytest.mark.parametrize("page", ["docs/workloads.md", "docs/comparing.md", "docs/checking.md"])
def test_commands(cli, pinned, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shapes.csv").write_text(example("docs/workloads.md", "csv"))
    for line in example(page, "sh").splitlines():
        command, _, file = line.partition(" > ")
        result = cli(*shlex.split(command)[1:], ck=pinned)
        assert result.output
        (tmp_path / (file or "output")).write_text(result.stdout)
    if "```python" in (ROOT / page).read_text():
        exec(example(page, "python"))


def test_every_local_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text())
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in ["", *anchors], (page.name, file)
