"""The name of a compilation in the cache. It is the same in any folder, and on any machine."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ck_gen.ck.gpus import find_gpu
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.headers import Headers, HeaderState
from ck_gen.compile.job import CompileJob, options_of
from ck_gen.io.digests import digest_of


class Key(NamedTuple):
    digest: str
    headers: HeaderState
    """The digest names a result only if these were still the same when it was compiled."""


class Keys:
    def __init__(self, compiler: Compiler, options: Sequence[str]) -> None:
        """`options` name the folders of headers, and the macros."""
        self._version = compiler.version
        self._options = functools.cache(lambda gpu: digest_of(compiler.real_options(find_gpu(gpu))))
        self._headers = functools.cache(lambda gpu: Headers(compiler, find_gpu(gpu), options))

    def of(self, job: CompileJob) -> Key:
        """Paths only decide which headers are read, and those count by their content."""
        headers = self._headers(job.gpus[0]).state([job.source, *job.headers.values()])
        compiler = [self._version, *map(self._options, job.gpus)]
        portable = job.without_paths()
        return Key(digest_of([compiler, headers.digest, portable, options_of(portable)]), headers)
