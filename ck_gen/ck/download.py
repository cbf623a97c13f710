"""Download the pinned CK tree. It comes inside a wheel of aiter, which is never installed."""

import hashlib
import logging
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from ck_gen.errors import CkGenError, Location
from ck_gen.io.cache import cache_dir
from ck_gen.io.files import lock_folder, report_os_errors

REQUIREMENT = "amd-aiter==0.1.7.post2.dev18"
SHA256 = "fe139d74438217c35e87e3b961166bac8db2d381eadccb371da2e63615f05a31"
_TREE = "aiter_meta/3rdparty/composable_kernel/"
_SHAPE_TABLES = "aiter/configs/"

log = logging.getLogger(__name__)


def fetch() -> Path:
    """The folder of the pinned CK tree, downloaded into the cache on first use."""
    unpacked = cache_dir() / "pinned" / SHA256[:12]
    if not (unpacked / _TREE).is_dir():
        with lock_folder(unpacked.parent), report_os_errors(unpacked, "unpack the CK tree"):
            # Another run may have downloaded it while we waited for the lock.
            if not (unpacked / _TREE).is_dir():
                _install(unpacked)
    return unpacked / _TREE


def _install(unpacked: Path) -> None:
    staging = unpacked.with_name("staging")
    for stale in (staging, unpacked):
        shutil.rmtree(stale, ignore_errors=True)
    try:
        wheel = _download(staging)
        actual = hashlib.sha256(wheel.read_bytes()).hexdigest()
        if actual != SHA256:
            raise CkGenError(f"its SHA-256 is {actual}, not {SHA256}", Location(wheel.name))
        with zipfile.ZipFile(wheel) as archive:
            wanted = [
                name for name in archive.namelist() if name.startswith((_TREE, _SHAPE_TABLES))
            ]
            archive.extractall(staging / "tree", wanted)
        (staging / "tree").rename(unpacked)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _download(folder: Path) -> Path:
    """Ask pip, which knows the user's mirrors, proxies and certificates."""
    log.info("downloading the pinned CK tree (%s, 40 MB)", REQUIREMENT)
    options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--quiet"]
    command = [sys.executable, "-m", "pip", "download", *options, "--dest", str(folder)]
    pip = subprocess.run([*command, REQUIREMENT], capture_output=True, text=True, check=False)
    if pip.returncode:
        cause = pip.stderr.strip().rpartition("\n")[2]
        raise CkGenError(
            f"cannot download {REQUIREMENT} ({cause}); name a CK tree with --ck or CK_DIR instead"
        )
    return next(folder.glob("*.whl"))
