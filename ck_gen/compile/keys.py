"""The name of a compilation in the cache. It is the same in any folder, and on any machine."""

import functools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ck_gen.ck.gpus import find_gpu
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.headers import Headers, HeaderState
from ck_gen.compile.job import CompileJob, options_of
from ck_gen.io.digests import digest_of
from ck_gen.parse.system_headers import HIPCC_FLAGS_VARIABLE

_FOLDER_OF_A_HEADER = re.compile(r'(?<=#include ["<])/.*/')


class Key(NamedTuple):
    digest: str
    headers: HeaderState
    """The digest names a result only if these were still the same when it was compiled."""


class Keys:
    def __init__(self, compiler: Compiler, options: Sequence[str]) -> None:
        """`options` name the folders of headers, and the macros."""
        self._compiler = compiler
        self._headers = functools.cache(lambda gpu: Headers(compiler, find_gpu(gpu), options))

    def of(self, job: CompileJob) -> Key:
        """Paths only decide which headers are read, and those count by their content."""
        headers = self._headers(job.gpus[0]).state([job.source, *job.headers.values()])
        without_paths = job._replace(
            source=_FOLDER_OF_A_HEADER.sub("", job.source),
            flags=tuple(flag for flag in job.flags if not flag.startswith("-I")),
        )
        more_flags = os.environ.get(HIPCC_FLAGS_VARIABLE, "")
        compilation = [without_paths, options_of(without_paths), more_flags]
        return Key(digest_of([self._compiler.version, headers.digest, compilation]), headers)
