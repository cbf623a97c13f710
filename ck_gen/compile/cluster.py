"""Run jobs on Dask distributed. CK's headers travel to the workers, and the objects back."""

import contextlib
import io
import shutil
import zipfile
from collections.abc import Generator, Mapping
from pathlib import Path

from ck_gen.ck.tree import CkTree
from ck_gen.compile import job
from ck_gen.compile.compiler import Compiler, find_compiler
from ck_gen.compile.job import CompileJob, Outcome
from ck_gen.errors import CkGenError
from ck_gen.io.cache import cache_dir
from ck_gen.io.digests import digest
from ck_gen.io.files import lock_folder


def run_jobs(
    jobs: Mapping[str, CompileJob],
    compiler: Compiler,
    tree: CkTree,
    time_limit: float,
    address: str,
) -> Generator[tuple[str, Outcome]]:
    try:
        import distributed
    except ImportError:
        raise CkGenError(
            "--cluster needs Dask: install ck-gen with its extra, '.[cluster]'"
        ) from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CkGenError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with contextlib.closing(client):
        # A task rather than scattered data, which would be lost with the worker that held it.
        headers = client.submit(bytes, _archive(tree))
        futures = {
            client.submit(_on_worker, one, compiler, headers, time_limit, pure=False): key
            for key, one in jobs.items()
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # whatever befell a worker, the other jobs go on
                outcome = Outcome("unfinished", f"on the cluster: {error!r}"[:400], None, 0)
            yield futures.pop(future), outcome
            future.release()


def _archive(tree: CkTree) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in tree.headers():
            member = zipfile.ZipInfo(str(file.relative_to(tree.root)))
            archive.writestr(member, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _on_worker(one: CompileJob, wanted: Compiler, headers: bytes, time_limit: float) -> Outcome:
    compiler = find_compiler(wanted.path if Path(wanted.path).is_file() else None)
    if compiler.version != wanted.version:
        error = f"a worker's compiler is {compiler.version}, not {wanted.version}"
        return Outcome("unfinished", error, None, 0)
    root = cache_dir() / "headers" / digest(headers)
    with lock_folder(root.parent):
        if not root.is_dir():
            shutil.rmtree(staging := root.with_name("staging"), ignore_errors=True)
            zipfile.ZipFile(io.BytesIO(headers)).extractall(staging)
            staging.rename(root)
    return job.run(one, compiler, CkTree(root).include_dirs, time_limit)
