"""Headers that are parsed once, for all the sources that start with them."""

import threading
from collections.abc import Iterable
from typing import Any

from ck_gen.io.digests import digest_of
from ck_gen.parse.requests import ParseRequest
from ck_gen.parse.session import Session


class PrecompiledHeader:
    """It is checked and built only if a job that needs it isn't cached."""

    def __init__(
        self,
        session: Session,
        text: str,
        arguments: list[str],
        subject: str,
        *,
        is_users: bool = False,
    ) -> None:
        main = session.folder / f"{digest_of([text, arguments])}.hpp"
        output = str(main.with_suffix(".pch"))
        self._session = session
        self._job = session.job(
            "precompile",
            main,
            arguments,
            subject=subject,
            text=text,
            precompiled=output,
            is_users=is_users,
        )
        self._record = session.cached(self._job)
        self._is_built = False
        self._lock = threading.Lock()

    @property
    def is_known(self) -> bool:
        """Whether the cache may hold results that rest on it."""
        return self._record is not None

    def build(self) -> None:
        with self._lock:
            if not self._is_built:
                self._record = self._session.run(self._job)
                self._is_built = True

    def answer(self, job: ParseRequest) -> Any:
        """The result of a job that starts from this header."""
        record = self._session.cached(*self._job_and_context(job)) if self.is_known else None
        if record is None:
            self.build()
            record = self._session.run(*self._job_and_context(job))
        return record["result"]

    def _job_and_context(self, job: ParseRequest) -> tuple[ParseRequest, str]:
        """The context is a digest of what went into the header."""
        record = self._record
        job = job._replace(precompiled=self._job.precompiled, inherited=record["result"])
        return job, digest_of([record["key"], record["inputs"]])


def build_unknown(session: Session, headers: Iterable[PrecompiledHeader]) -> None:
    """Build them side by side, so that no core waits for the header that another one builds."""
    unknown = [header for header in dict.fromkeys(headers) if not header.is_known]
    session.map(PrecompiledHeader.build, unknown, "Reading CK's headers")
