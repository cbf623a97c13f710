"""Read users' own C++ sources."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ck_gen.errors import CkGenError
from ck_gen.io.digests import digest_of
from ck_gen.io.paths import absolute
from ck_gen.model import Found
from ck_gen.parse.precompiled import PrecompiledHeader
from ck_gen.parse.session import Session
from ck_gen.parse.source_text import source_bytes, split_source

Source = tuple[Path, tuple[str, ...]]
"""A file and the options to read it with."""

# With fewer, writing and loading the header costs more than it saves.
_FEWEST_TO_SHARE = 3


class SourceReader:
    """Sources with the same options and leading includes share one parse of those."""

    def __init__(self, session: Session, sources: Iterable[Source]) -> None:
        self._session = session
        groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[Path]] = defaultdict(list)
        for file, options in sources:
            with contextlib.suppress(CkGenError):  # `read` will report it
                groups[split_source(session.inputs, file).includes, options].append(file)
        self._headers: dict[Source, PrecompiledHeader] = {}
        for (includes, options), files in groups.items():
            if includes and len(files) >= _FEWEST_TO_SHARE:
                text = "".join(f"#include {name}\n" for name in includes)
                # Templates that it leaves uninstantiated would be for each source to do.
                header = PrecompiledHeader(
                    session, text, session.arguments(options), str(files[0]), instantiates=True
                )
                self._headers |= {(file, options): header for file in files}

    def read(self, file: Path, options: tuple[str, ...]) -> list[Found]:
        session = self._session
        if header := self._headers.get((file, options)):
            main = absolute(file)
            overlay = {str(main): split_source(session.inputs, file).body}
            job = session.job("user_instances", main, session.arguments(options), overlay=overlay)
            # The header may be the cause of an error, so only a plain parse reports one.
            with contextlib.suppress(CkGenError):
                return list(session.found(header.answer(job)))
        return read_source(session, file, options)


def read_source(session: Session, source: Path, options: Sequence[str] = ()) -> list[Found]:
    """Each device operation that a source or its own headers name with concrete arguments."""
    source_bytes(session.inputs, source)  # This refuses a file that can't be C++.
    job = session.job("user_instances", absolute(source), session.arguments(options))
    return list(session.found(session.answer(job)))


def read_unsaved(session: Session, text: str, options: Sequence[str] = ()) -> list[Found]:
    """Like `read_source`, for a source that isn't written yet."""
    main = session.folder / f"{digest_of(text)}.cpp"
    arguments = session.arguments(options)
    job = session.job("user_instances", main, arguments, text=text, subject="the generated source")
    return list(session.found(session.answer(job)))
