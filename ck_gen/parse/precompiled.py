"""Parse units of CK's instance library on top of precompiled kernel headers."""

import functools
import logging
import threading
from typing import Any

from ck_gen.errors import CkGenError, Location
from ck_gen.io.digests import digest_of
from ck_gen.parse.arguments import STANDINS, clang_arguments
from ck_gen.parse.requests import ParseRequest, Task
from ck_gen.parse.session import Session
from ck_gen.parse.units import Unit, without_quotes
from ck_gen.spelling import include_name

_REGISTRAR = "ck/library/tensor_operation_instance/add_device_operation_instance.hpp"
# libclang skips function bodies in CK's headers. We need those of this header's predicates, such
# as `is_xdl_supported()`, so it is included by its full path, as a user's header would be.
_DEVICE_QUERIES = "ck/host_utility/device_prop.hpp"
# We also need the bodies in the library's headers, whose functions may wrap a table's rows.
_OWN_HEADERS = "--no-system-header-prefix=ck/library/tensor_operation_instance/"

log = logging.getLogger(__name__)


class _PrecompiledHeader:
    """It is checked and built only if a unit that needs it isn't cached."""

    def __init__(self, session: Session, job: ParseRequest) -> None:
        self._session = session
        self.job = job
        self.record = session.cached(job)
        self._is_built = False
        self._lock = threading.Lock()

    def build(self) -> None:
        with self._lock:
            if not self._is_built:
                self.record = self._session.run(self.job)
                self._is_built = True


class UnitReader:
    def __init__(self, session: Session, task: Task = "registrations") -> None:
        self._session = session
        self._task = task
        self._arguments = clang_arguments(
            session.tree, session.gpu, first=[STANDINS / "library"], options=[_OWN_HEADERS]
        )
        self._preamble = f'#include "ck/ck.hpp"\n#include "{_REGISTRAR}"\n'
        if queries := session.tree.header(_DEVICE_QUERIES):
            self._preamble += f"#include {include_name(queries)}\n"
        self._header_for = functools.cache(self._make_header)

    def read(self, units: list[Unit]) -> list[Any]:
        headers = [self._header_for(unit.kernels) for unit in units]
        outdated = [header for header in dict.fromkeys(headers) if header and not header.record]
        self._session.map(_PrecompiledHeader.build, outdated, "Reading CK's headers")
        results = self._session.map(self._read, units, "Reading instances")
        return [result for group in results for result in group]

    def _make_header(self, kernels: tuple[str, ...] | None) -> _PrecompiledHeader | None:
        if kernels is None:
            return None
        main = self._session.folder / f"{digest_of(kernels)}.hpp"
        job = self._session.job(
            "precompile",
            main,
            self._arguments,
            subject=without_quotes(kernels[0]) if kernels else "ck/ck.hpp",
            text=self._preamble + "".join(f"#include {name}\n" for name in kernels),
            precompiled=str(main.with_suffix(".pch")),
        )
        return _PrecompiledHeader(self._session, job)

    def _read(self, unit: Unit) -> list[Any]:
        header = self._header_for(unit.kernels)
        if record := self._session.cached(*self._job_and_context(unit, header)):
            return [record["result"]]
        if header:
            header.build()
        # Building may have replaced the header's record, on which the job depends.
        job, context = self._job_and_context(unit, header)
        try:
            return [self._session.run(job, context)["result"]]
        except CkGenError as error:
            if len(unit.sources) > 1:
                # Reading the sources one at a time shows which of them is at fault.
                return [result for single in unit.split() for result in self._read(single)]
            if unit.overlay and error.location == Location(job.subject):
                # The error lies in text that we added. The unchanged source gives it a line.
                self._read(Unit(unit.sources, kernels=None))
            if unit.script or not self._session.tree.is_abandoned(unit.sources[0]):
                raise
            log.warning(
                "skipped a source that CK doesn't build and that doesn't compile: %s", error
            )
            return []

    def _job_and_context(
        self, unit: Unit, header: _PrecompiledHeader | None
    ) -> tuple[ParseRequest, str | None]:
        """The context is a digest of what went into the precompiled header."""
        job = self._session.job(
            self._task,
            self._session.folder / f"{digest_of(unit.identity)}.cpp",
            self._arguments,
            subject=str(unit.sources[0]),
            overlay=unit.overlay,
        )
        if header is None:
            return job._replace(text=self._preamble + unit.text()), None
        record = header.record
        job = job._replace(
            text=unit.text(), precompiled=header.job.precompiled, type_names=record["result"]
        )
        return job, digest_of([record["key"], record["inputs"]])
