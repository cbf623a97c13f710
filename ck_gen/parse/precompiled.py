"""Parse units of CK's instance library on top of precompiled kernel headers."""

import functools
import logging
import threading
from typing import Any

from ck_gen.errors import CkGenError, Location
from ck_gen.io.digests import digest_of, fingerprint
from ck_gen.parse.arguments import STANDINS, clang_arguments
from ck_gen.parse.requests import ParseRequest, Task
from ck_gen.parse.session import Session
from ck_gen.parse.units import Unit
from ck_gen.spelling import include_name

_REGISTRAR = "ck/library/tensor_operation_instance/add_device_operation_instance.hpp"
# Read as one of our own files, so that the bodies of its predicates aren't skipped.
_DEVICE_QUERIES = "ck/host_utility/device_prop.hpp"
# The same goes for the library's headers, whose functions may wrap rows.
_OWN_HEADERS = "--no-system-header-prefix=ck/library/tensor_operation_instance/"

log = logging.getLogger(__name__)


class _Prefix:
    """A precompiled header. It is built only if a unit that needs it isn't cached."""

    def __init__(self, session: Session, job: ParseRequest) -> None:
        self._session = session
        self.job = job
        self.record = session.cached(job)
        self._usable = False
        self._lock = threading.Lock()

    @property
    def context(self) -> str:
        return digest_of(self.record and [self.record["key"], self.record["inputs"]])

    def build(self) -> None:
        with self._lock:
            if self._usable:
                return
            if not self.record or fingerprint(self.job.precompiled) != self.record["output"]:
                self.record = self._session.run(self.job)
            self._usable = True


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
        self._prefix = functools.cache(self._make_prefix)

    def read(self, units: list[Unit]) -> list[Any]:
        prefixes = [None if unit.kernels is None else self._prefix(unit.kernels) for unit in units]
        stale = [p for p in dict.fromkeys(prefixes) if p and not p.record]
        self._session.map(_Prefix.build, stale, "Reading CK's headers")
        work = list(zip(units, prefixes, strict=True))
        results = self._session.map(lambda pair: self._read(*pair), work, "Reading instances")
        return [result for group in results for result in group]

    def _make_prefix(self, kernels: tuple[str, ...]) -> _Prefix:
        main = self._session.folder / f"{digest_of(kernels)}.hpp"
        job = self._session.job(
            "precompile",
            main,
            self._arguments,
            subject=kernels[0][1:-1] if kernels else "ck/ck.hpp",
            text=self._preamble + "".join(f"#include {name}\n" for name in kernels),
            precompiled=str(main.with_suffix(".pch")),
        )
        return _Prefix(self._session, job)

    def _read(self, unit: Unit, prefix: _Prefix | None) -> list[Any]:
        job = self._session.job(
            self._task,
            self._session.folder / f"{digest_of(unit.identity)}.cpp",
            self._arguments,
            subject=str(unit.sources[0]),
            text=unit.text() if prefix else self._preamble + unit.text(),
            overlay=unit.overlay,
            precompiled=prefix.job.precompiled if prefix else "",
            type_names=prefix.record["result"] if prefix else None,
        )
        context = prefix and prefix.context
        if record := self._session.cached(job, context):
            return [record["result"]]
        if prefix:
            prefix.build()
        try:
            return [self._session.run(job, context)["result"]]
        except CkGenError as error:
            if len(unit.sources) > 1:  # one at a time, they show which is at fault
                return [result for one in unit.split() for result in self._read(one, prefix)]
            if unit.overlay and error.location == Location(job.subject):
                # The error shows in the text that we added. Read as it stands, it has a line.
                self._read(Unit(unit.sources, kernels=None), None)
            if unit.script or not self._session.tree.is_abandoned(unit.sources[0]):
                raise
            log.warning(
                "skipped a source that CK doesn't build and that doesn't compile: %s", error
            )
            return []
