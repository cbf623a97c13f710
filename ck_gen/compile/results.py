"""The report of a compilation, and its use in leaving instances out."""

from pathlib import Path

import attrs
import msgspec

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.compile.job import Status
from ck_gen.compile.resources import Resources
from ck_gen.errors import CkGenError
from ck_gen.io.formats import Format
from ck_gen.io.paths import StrPath

FORMAT = Format("ck-gen-compile-report", version=1)


class CompileResult(msgspec.Struct, frozen=True):
    id: str
    name: str
    status: Status
    error: str
    resources: Resources | None
    seconds: float
    flags: tuple[str, ...]
    cpu_seconds: float | None = None
    """Like `seconds`, it is from the run that compiled the instance. Older reports lack it."""


class _StoredReport(msgspec.Struct):
    arch: str
    compiler: str
    instances: tuple[CompileResult, ...]


@attrs.frozen
class CompileReport:
    arch: str
    compiler: str
    results: tuple[CompileResult, ...]
    compiled: int = attrs.field(default=0, eq=False)
    """How many results didn't come from the cache."""

    @property
    def ok(self) -> bool:
        return all(result.status == "ok" for result in self.results)

    def to_json(self) -> str:
        rows = msgspec.to_builtins(list(self.results))
        return FORMAT.dumps({"arch": self.arch, "compiler": self.compiler, "instances": rows})

    @classmethod
    def read(cls, path: StrPath) -> "CompileReport":
        stored = FORMAT.read(Path(path), _StoredReport)
        return cls(stored.arch, stored.compiler, stored.instances)

    def faults(self, arch: list[str], *, keep_spilling: bool = False) -> dict[str, str]:
        """By id, why an instance should be left out. An unfinished one may be fine, and stays."""
        if set(self.arch.split(",")).isdisjoint(arch):
            raise CkGenError(f"the compile report is for {self.arch}, not for {', '.join(arch)}")
        faults = {}
        for result in self.results:
            if result.status in ("failed", "empty"):
                faults[result.id] = f"{result.status}: {result.error}"
            elif result.resources and result.resources.spills and not keep_spilling:
                faults[result.id] = f"spills {result.resources.spills} registers"
        return faults

    def drop_from(self, catalog: Catalog, *, keep_spilling: bool = False) -> Catalog:
        """The catalog with the failed, empty and spilling instances among its rejections."""
        faults = self.faults([catalog.gpu.name], keep_spilling=keep_spilling)

        def fault_of(entry: Entry) -> str | None:
            return next(filter(None, map(faults.get, (entry.id, *entry.other_ids))), None)

        return catalog.reject(fault_of)
