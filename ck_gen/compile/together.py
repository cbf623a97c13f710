"""Compile several instances in one source, where only their code matters and no report.

Most of the compiler's time goes to CK's headers and to templates that instances share.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.compile.builder import Builder
from ck_gen.compile.job import CompileJob, Outcome
from ck_gen.emit import cpp
from ck_gen.emit.shards import compatible_groups

MOST_IN_A_SOURCE = 6
_SOURCES_FOR_EACH_CORE = 2


class Built(NamedTuple):
    outcome: Outcome
    object_file: Path
    """It may hold other instances too."""


def build_together(builder: Builder, entries: Iterable[Entry], cores: int) -> dict[str, Built]:
    """By id. Instances whose common source fails are compiled alone, to find the one at fault."""
    alone = {entry: builder.instance_job(entry) for entry in entries}
    shared = {entry: _as_shared(job) for entry, job in alone.items()}
    missing = [e for e in alone if not builder.cached(alone[e]) and not builder.cached(shared[e])]
    size = min(len(missing) // (cores * _SOURCES_FOR_EACH_CORE), MOST_IN_A_SOURCE)

    groups = {group[0].id: group for group in _groups(missing, size) if len(group) > 1}
    work = {
        key: alone[group[0]]._replace(source=cpp.instance_source(group))
        for key, group in groups.items()
    }
    for key, outcome in builder.run(work).items():
        if outcome.status == "ok":
            code = builder.object_file(work[key]).read_bytes()
            for entry in groups[key]:
                builder.store(shared[entry], outcome._replace(object_code=code))

    jobs = {e.id: shared[e] if builder.cached(shared[e]) else alone[e] for e in alone}
    outcomes = builder.run(jobs)
    return {id_: Built(outcomes[id_], builder.object_file(job)) for id_, job in jobs.items()}


def _as_shared(job: CompileJob) -> CompileJob:
    """Never run. Under it, the cache keeps some object file that holds this instance."""
    return job._replace(source=f"// among others\n{job.source}")


def _groups(entries: list[Entry], size: int) -> Iterator[list[Entry]]:
    for compatible in compatible_groups(entries).values():
        count = -(-len(compatible) // max(size, 1))
        for part in range(count):
            yield compatible[
                part * len(compatible) // count : (part + 1) * len(compatible) // count
            ]
