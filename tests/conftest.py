import contextlib
import os
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import ck_gen
from ck_gen.cli import main
from tests.support.compiler import calls, compiler  # noqa: F401
from tools.support.paths import MINI, SOURCES

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share only the download with the user's cache."""
    from ck_gen.io.cache import cache_dir

    downloads = cache_dir() / "pinned"
    downloads.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        run_folder = tmp_path_factory.getbasetemp()
        if "PYTEST_XDIST_WORKER" in os.environ:  # so that only one of them parses the pinned tree
            run_folder = run_folder.parent
        patch.setenv("XDG_CACHE_HOME", str(run_folder / "cache"))
        patch.delenv("CK_DIR", raising=False)
        patch.delenv("COLUMNS", raising=False)
        cache_dir().mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (cache_dir() / "pinned").symlink_to(downloads)
        yield


@pytest.fixture(scope="session")
def pinned():
    return ck_gen.fetch().resolve()


@pytest.fixture(scope="session")
def real(pinned):
    """The default folders of the pinned tree, for gfx942."""
    return ck_gen.load(ck=pinned)


@pytest.fixture(scope="session")
def mini():
    return ck_gen.load(ck=MINI)


@pytest.fixture
def tree(tmp_path):
    """A copy of the miniature tree, to edit."""
    return shutil.copytree(MINI, tmp_path / "ck")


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
