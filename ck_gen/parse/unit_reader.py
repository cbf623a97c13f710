"""Parse units of CK's instance library on top of precompiled kernel headers."""

import functools
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ck_gen.errors import CkGenError
from ck_gen.io.digests import digest_of
from ck_gen.parse.arguments import STANDINS
from ck_gen.parse.precompiled import PrecompiledHeader, build_unknown
from ck_gen.parse.requests import Task
from ck_gen.parse.session import Session
from ck_gen.parse.source_text import without_quotes
from ck_gen.parse.units import REAL_TUPLES, Unit
from ck_gen.spelling import include_name

_REGISTRAR = "ck/library/tensor_operation_instance/add_device_operation_instance.hpp"
# libclang skips function bodies in CK's headers. We need those of this header's predicates, such
# as `is_xdl_supported()`, so it is included by its full path, as a user's header would be.
_DEVICE_QUERIES = "ck/host_utility/device_prop.hpp"
# We also need the bodies in the library's headers, whose functions may wrap a table's rows.
_OWN_HEADERS = "--no-system-header-prefix=ck/library/tensor_operation_instance/"

log = logging.getLogger(__name__)


class UnitReader:
    def __init__(
        self, session: Session, task: Task = "registrations", abandoned: Collection[Path] = ()
    ) -> None:
        """The `abandoned` sources are those that CK doesn't build, which therefore may fail."""
        self._session = session
        self._task = task
        self._abandoned = abandoned
        self.skipped: list[Path] = []
        """Those of them that don't compile."""
        self._preamble = f'#include "ck/ck.hpp"\n#include "{_REGISTRAR}"\n'
        if queries := session.tree.header(_DEVICE_QUERIES):
            self._preamble += f"#include {include_name(queries)}\n"
        self._header_for = functools.cache(self._make_header)

    def read(self, units: list[Unit]) -> list[Any]:
        headers = [self._header_for(unit.kernels, unit.options) for unit in units]
        build_unknown(self._session, filter(None, headers))
        results = self._session.map(self._read, units, "Reading instances")
        return [result for group in results for result in group]

    def _arguments(self, options: tuple[str, ...]) -> list[str]:
        return self._session.arguments([_OWN_HEADERS, *options], first=[STANDINS / "library"])

    def _make_header(
        self, kernels: tuple[str, ...] | None, options: tuple[str, ...]
    ) -> PrecompiledHeader | None:
        if kernels is None:
            return None
        text = self._preamble + "".join(f"#include {name}\n" for name in kernels)
        subject = without_quotes(kernels[0]) if kernels else "ck/ck.hpp"
        return PrecompiledHeader(self._session, text, self._arguments(options), subject)

    def _read(self, unit: Unit) -> list[Any]:
        try:
            return [self._answer(unit)]
        except CkGenError as error:
            if unit.script:
                raise
            if len(unit.sources) > 1:
                # Reading the sources one at a time shows which of them is at fault.
                return [result for single in unit.split() for result in self._read(single)]
            if unit.sources[0] in self._abandoned:
                log.debug("%s", error)
                self.skipped.append(unit.sources[0])
                return []
        # Our shortcuts may be the cause. Without them the source is read slowly, but as it stands.
        return [self._answer(Unit(unit.sources, None, options=(*unit.options, REAL_TUPLES)))]

    def _answer(self, unit: Unit) -> Any:
        job = self._session.job(
            self._task,
            self._session.folder / f"{digest_of(unit.identity)}.cpp",
            self._arguments(unit.options),
            subject=str(unit.sources[0]),
            overlay=unit.overlay,
        )
        if header := self._header_for(unit.kernels, unit.options):
            return header.answer(job._replace(text=unit.text()))
        return self._session.answer(job._replace(text=self._preamble + unit.text()))
