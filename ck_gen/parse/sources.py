"""Read users' own C++ sources."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ck_gen.errors import CkGenError
from ck_gen.io.digests import digest_of
from ck_gen.io.includes import Include, SearchPath
from ck_gen.io.paths import absolute
from ck_gen.model import Found
from ck_gen.parse.precompiled import PrecompiledHeader
from ck_gen.parse.session import Session
from ck_gen.parse.source_text import source_bytes, split_source, without_quotes

Source = tuple[Path, tuple[str, ...]]
"""A file and the options to read it with."""

# With fewer, writing and loading the header costs more than it saves.
_FEWEST_TO_SHARE = 3


class SourceReader:
    """Sources with the same options and leading includes share one parse of those."""

    def __init__(self, session: Session, sources: Iterable[Source]) -> None:
        self._session = session
        self._headers: dict[Source, tuple[PrecompiledHeader, Path]] = {}
        """Each with the file whose leading includes it stands for."""
        alone = self._share({source: source[0] for source in sources})
        # A generated source often includes only a header of its own, which includes the common one.
        self._share({source: file for source in alone if (file := self._only_include(*source))})

    def _share(self, starts: Mapping[Source, Path]) -> list[Source]:
        """Returns the sources that are left without a header."""
        session = self._session
        groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[Source]] = defaultdict(list)
        for (file, options), start in starts.items():
            with contextlib.suppress(CkGenError):  # `read` will report it
                groups[split_source(session.inputs, start).includes, options].append(
                    (file, options)
                )
        alone = []
        for (includes, options), group in groups.items():
            if not includes or len(group) < _FEWEST_TO_SHARE:
                alone += group
                continue
            text = "".join(f"#include {name}\n" for name in includes)
            arguments, subject = session.arguments(options), str(group[0][0])
            header = PrecompiledHeader(session, text, arguments, subject, is_users=True)
            self._headers |= {source: (header, starts[source]) for source in group}
        return alone

    def _only_include(self, file: Path, options: tuple[str, ...]) -> Path | None:
        includes = split_source(self._session.inputs, file).includes
        if len(includes) != 1:
            return None
        include = Include(without_quotes(includes[0]), is_quoted=includes[0].startswith('"'))
        return next(map(Path, SearchPath(options).find(include)), None)

    def read(self, file: Path, options: tuple[str, ...]) -> list[Found]:
        session = self._session
        if shared := self._headers.get((file, options)):
            header, start = shared
            overlay = {str(absolute(start)): split_source(session.inputs, start).body}
            arguments = session.arguments(options)
            job = session.job("user_instances", absolute(file), arguments, overlay=overlay)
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
