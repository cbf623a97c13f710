"""The report of a compilation, and its use in leaving instances out."""

from pathlib import Path
from typing import NamedTuple, get_args

import attrs

from ck_gen import files, stored
from ck_gen.catalog.catalog import Catalog
from ck_gen.compiling.assembly import Resources
from ck_gen.compiling.job import Status
from ck_gen.errors import CkGenError

FORMAT = stored.Format("ck-gen-compile-report", version=1)


class Result(NamedTuple):
    id: str
    name: str
    status: Status
    error: str
    resources: Resources | None
    seconds: float
    flags: tuple[str, ...]


@attrs.frozen
class CompileReport:
    arch: str
    compiler: str
    results: tuple[Result, ...]
    compiled: int = attrs.field(default=0, eq=False)
    """How many results didn't come from the cache."""

    @property
    def ok(self) -> bool:
        return all(result.status == "ok" for result in self.results)

    def to_json(self) -> str:
        rows = [
            {**r._asdict(), "resources": r.resources._asdict() if r.resources else None}
            for r in self.results
        ]
        return FORMAT.dumps({"arch": self.arch, "compiler": self.compiler, "instances": rows})

    @classmethod
    def read(cls, path: files.StrPath) -> "CompileReport":
        with FORMAT.reading(Path(path)) as data:
            results = []
            for row in data["instances"]:
                if row["status"] not in get_args(Status):
                    raise CkGenError(f"unknown status {row['status']!r}")
                used = row["resources"]
                resources = (
                    Resources._make(int(used[f]) for f in Resources._fields) if used else None
                )
                texts = str(row["id"]), str(row["name"]), row["status"], str(row["error"])
                results.append(
                    Result(*texts, resources, float(row["seconds"]), tuple(row["flags"]))
                )
            return cls(str(data["arch"]), str(data["compiler"]), tuple(results))

    def faults(self, arch: list[str], *, keep_spilling: bool = False) -> dict[str, str]:
        """By id, why an instance should be left out. An unfinished one may be fine, and stays."""
        if self.arch not in arch:
            raise CkGenError(f"the compile report is for {self.arch}, not for {', '.join(arch)}")
        faults = {
            r.id: f"{r.status}: {r.error}" for r in self.results if r.status in ("failed", "empty")
        }
        for result in () if keep_spilling else self.results:
            if result.resources and result.resources.spills:
                faults[result.id] = f"spills {result.resources.spills} registers"
        return faults

    def drop_from(self, catalog: Catalog, *, keep_spilling: bool = False) -> Catalog:
        """The catalog with the failed, empty and spilling instances among its rejections."""
        faults = self.faults([catalog.gpu.name], keep_spilling=keep_spilling)
        return catalog.reject(lambda entry: faults.get(entry.id))
