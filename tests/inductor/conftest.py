import importlib
import sys
import zipfile

import pytest

import ck_gen
from tools.support.paths import MINI


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Builds a wheel and imports it. The result gives a submodule by name."""

    def forget():
        for name in [name for name in sys.modules if name.startswith("ck4inductor")]:
            del sys.modules[name]

    def build(ck=MINI, **options):
        wheel = ck_gen.build_inductor_wheel(tmp_path / "dist", ck=ck, **options)
        site = tmp_path / wheel.stem
        zipfile.ZipFile(wheel).extractall(site)
        monkeypatch.syspath_prepend(site)
        forget()
        return lambda name="": importlib.import_module(f"ck4inductor.{name}".rstrip("."))

    yield build
    forget()
