"""Run jobs on Dask distributed. CK's headers travel to the workers, and the objects back."""

import io
import shutil
import zipfile
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import TypeVar

from ck_gen.ck.tree import CkTree
from ck_gen.compile.compiler import Compiler, find_compiler
from ck_gen.compile.job import Compiled, CompileJob, Outcome, run_job
from ck_gen.errors import CkGenError
from ck_gen.io.cache import cache_dir
from ck_gen.io.digests import digest
from ck_gen.io.files import lock_folder

K = TypeVar("K")


class Cluster:
    def __init__(self, compiler: Compiler, tree: CkTree, time_limit: float, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise CkGenError(
                "--cluster needs Dask: install ck-gen with its extra, '.[cluster]'"
            ) from None
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CkGenError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        # Dask reruns a task if its worker dies, whereas scattered data would be lost.
        headers = self._client.submit(bytes, _zipped_headers(tree))
        self._settings = compiler, headers, time_limit
        self.count: int = sum(self._client.nthreads().values()) or 1

    def run(self, jobs: Mapping[K, CompileJob]) -> Generator[tuple[K, Compiled]]:
        import distributed

        futures = {
            self._client.submit(_on_worker, job, *self._settings, pure=False): key
            for key, job in jobs.items()
        }
        for future in distributed.as_completed(futures, loop=self._client.loop):
            try:
                ended = future.result()
            except Exception as error:
                # The other jobs go on, whatever happened to this worker.
                ended = Compiled(Outcome("unfinished", f"on the cluster: {error!r}"[:400]))
            yield futures.pop(future), ended
            future.release()

    def close(self) -> None:
        self._client.close()


def _zipped_headers(tree: CkTree) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in tree.headers():
            member = zipfile.ZipInfo(str(file.relative_to(tree.root)))
            archive.writestr(member, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _on_worker(job: CompileJob, wanted: Compiler, headers: bytes, time_limit: float) -> Compiled:
    compiler = find_compiler(wanted.path if Path(wanted.path).is_file() else None)
    if compiler.version != wanted.version:
        error = f"a worker's compiler is {compiler.version}, not {wanted.version}"
        return Compiled(Outcome("unfinished", error))
    tree = _unpacked(headers)
    return run_job(job, compiler, tree.include_dirs, time_limit)


def _unpacked(headers: bytes) -> CkTree:
    """The folder gets its name only when it is complete, so finding it needs no lock."""
    root = cache_dir() / "headers" / digest(headers)
    if root.is_dir():
        return CkTree(root)
    with lock_folder(root.parent):
        # Another job may have unpacked the headers while we waited for the lock.
        if not root.is_dir():
            staging = root.with_name("staging")
            shutil.rmtree(staging, ignore_errors=True)
            zipfile.ZipFile(io.BytesIO(headers)).extractall(staging)
            staging.rename(root)
    return CkTree(root)
