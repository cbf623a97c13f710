import hashlib
import zipfile

import pytest

from ck_gen import CkGenError
from ck_gen.ck import download


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """A stand-in for the pinned wheel, in a folder that pip takes as its only source."""
    path = tmp_path / "amd_aiter-0.1.7.post2.dev18-py3-none-any.whl"
    info = "amd_aiter-0.1.7.post2.dev18.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
        archive.writestr(
            f"{info}/METADATA",
            "Metadata-Version: 2.1\nName: amd-aiter\nVersion: 0.1.7.post2.dev18\n",
        )
        archive.writestr("aiter_meta/3rdparty/composable_kernel/LICENSE", "text")
        archive.writestr(f"aiter/configs/{'../' * 6}escaped", "text")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return path


def test_the_tree_is_downloaded_once(wheel, monkeypatch):
    monkeypatch.setattr(download, "SHA256", hashlib.sha256(wheel.read_bytes()).hexdigest())
    tree = download.fetch()
    wheel.unlink()
    assert download.fetch() == tree
    assert (tree / "LICENSE").read_text() == "text"
    assert [f.is_relative_to(tree.parents[2]) for f in wheel.parent.rglob("escaped")] == [True]


def test_another_hash_is_refused_and_leaves_nothing(wheel):
    with pytest.raises(CkGenError, match="its SHA-256 is"):
        download.fetch()
    assert not list((wheel.parent / "cache/ck-gen/pinned").iterdir())


def test_a_failed_download_says_what_to_do(wheel):
    wheel.unlink()
    with pytest.raises(CkGenError, match=r"cannot download .* --ck or CK_DIR"):
        download.fetch()


def test_only_the_fixture_leads_a_test_to_the_real_tree():
    """Otherwise `make test` could come to need the download, and nobody who has it would see."""
    with pytest.raises(CkGenError, match="pinned: cannot use this folder"):
        download.fetch()
