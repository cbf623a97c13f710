import compileall
import functools
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import ck_gen
from ck_gen.cli import main
from tests.support.compiler import calls, compiler  # noqa: F401
from tools.support.paths import MINI, MINI_STD, ROOT, SOURCES, folders_of_families

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

USERS_CACHE = os.environ.get("XDG_CACHE_HOME", "")


@pytest.hookimpl(tryfirst=True)  # before `-m` looks at the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if "pinned" in item.fixturenames:
            item.add_marker(pytest.mark.pinned_tree)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """A cache for this run, or the one that CK_GEN_TEST_CACHE names for several runs.

    A file stands where the download would go, so the only way to the real tree is `pinned`.
    """
    run_folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # so that only one of them parses each tree
        run_folder = run_folder.parent
    home = Path(os.environ.get("CK_GEN_TEST_CACHE") or run_folder / "cache").absolute()
    (home / "ck-gen").mkdir(parents=True, exist_ok=True)
    (home / "ck-gen/pinned").write_text("A test that needs the real tree asks for `pinned`.\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home))
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(run_folder / "inductor"))
        patch.delenv("CK_DIR", raising=False)
        patch.delenv("CK_GEN_SHARED_CACHE", raising=False)
        patch.delenv("COLUMNS", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """Tests start ck-gen many times, and some with a full disk, which would cut its bytecode."""
    compileall.compile_dir(ROOT / "ck_gen", quiet=1)
    with mock.patch.dict(os.environ, PYTHONDONTWRITEBYTECODE="1"):
        yield


@pytest.fixture(scope="session", autouse=True)
def small_standard_library(request, private_cache):
    """Unless a test of this run needs the real tree, ck-gen reads with `fixtures/mini_std`."""
    with pytest.MonkeyPatch.context() as patch:
        marks = {mark.name for item in request.session.items for mark in item.iter_markers()}
        if marks.isdisjoint({"pinned_tree", "toolchain"}):
            patch.delenv("ROCM_PATH", raising=False)
            patch.delenv("ROCM_HOME", raising=False)
            patch.setenv("CXX", f"c++ -nostdinc -isystem {MINI_STD}")
        yield


@pytest.fixture(scope="session")
def pinned():
    """The real tree, which is all that the tests share with the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", USERS_CACHE)
        return ck_gen.fetch().resolve()


@pytest.fixture(autouse=True)
def default_tree(request, monkeypatch):
    """In a test that uses the real tree, a call that names no tree gets that one."""
    if "pinned" in request.fixturenames:
        monkeypatch.setenv("CK_DIR", str(request.getfixturevalue("pinned")))


@pytest.fixture(scope="session")
def real(pinned):
    """The default folders of the pinned tree, for gfx942."""
    return ck_gen.load(ck=pinned)


@pytest.fixture(scope="session")
def libraries(pinned):
    """Gives, for a GPU, the folders of the pinned tree that between them have every family."""
    return functools.cache(
        lambda arch: ck_gen.load(ck=pinned, arch=arch, folders=folders_of_families(arch))
    )


@pytest.fixture(scope="session")
def of_family(pinned, libraries):
    """Gives a family's instances, for a GPU that has it. CK registers no experts."""
    own_folders = {"gemm_mx": "gemm_mx", "grouped_gemm": "grouped_gemm_tile_loop"}
    types = "bf16", "f8/f8/f16+rowwise", "i8/i8/bf16+tensorwise", "f8/f8/bf16+scale1x128x128"
    layers = [ck_gen.MoeShape(64, 512, 512, 8, 2, dtype=dtype) for dtype in types]
    experts = functools.cache(lambda: ck_gen.load(ck=pinned, shapes=layers))

    @functools.cache
    def instances(family):
        arch = "gfx1201" if "wmma" in family else "gfx950" if "mx" in family else "gfx942"
        if family in own_folders:
            return ck_gen.load(ck=pinned, arch=arch, folders=own_folders[family])
        return (experts() if family.startswith("moe") else libraries(arch)).select(family=family)

    return instances


@pytest.fixture(scope="session")
def mini():
    return ck_gen.load(ck=MINI)


@pytest.fixture
def tree(tmp_path_factory):
    """A fresh copy of the miniature tree, to edit.

    Each test gets the same path, so the cache serves the headers that it leaves unchanged.
    """
    folder = tmp_path_factory.getbasetemp() / "edited"
    yield shutil.copytree(MINI, folder / "ck")
    shutil.rmtree(folder)


@pytest.fixture
def gemm(mini):
    return mini.select("dtype=f16", "padding=Default", "pipeline=v1").entries[0].typed


@pytest.fixture
def source(tmp_path):
    """Writes a source in which `G<m>` and `G<m, Op>` name a GEMM with m rows in its tile."""

    def write(body, name="own.cpp"):
        shutil.copy(SOURCES / "names.hpp", tmp_path)
        head = (SOURCES / "universal_gemm.cpp").read_text().partition("using Gemm")[0]
        (tmp_path / name).write_text(
            f"{head}template <int M, class Op = Same> using G = DeviceGemm_Xdl_CShuffleV3<Row, Col,"
            " Row, float, float, float, float, float, Same, Same, Op, GemmSpecialization::Default,"
            f" SHAPE(M), 4>;\n{body}\n"
        )
        return tmp_path / name

    return write


@pytest.fixture
def cli():
    def invoke(*arguments, status=0, ck=MINI, **env):
        env = {"CK_DIR": os.fspath(ck), **env}
        result = CliRunner().invoke(
            main, list(map(str, arguments)), env=env, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return invoke
