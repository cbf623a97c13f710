import sys

import pytest

from tools.support.paths import MINI, ROOT
from tools.support.toolchain import run

pytestmark = pytest.mark.toolchain


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_generates(way, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", requirement)
    run(tmp_path / "env/bin/ck-gen", "generate", "--ck", MINI, "-o", "out", cwd=tmp_path)
    assert len(list((tmp_path / "out/src").glob("*/*.cpp"))) == 4
