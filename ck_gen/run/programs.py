"""Make a program of each instance: its object file, linked with the driver of its interface."""

from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.compile.builder import Builder
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.store import Built
from ck_gen.emit.cpp import factory_symbol
from ck_gen.emit.driver import FACTORY, driver_source
from ck_gen.io import process
from ck_gen.run.verdicts import Verdict

PROGRAM = "driver"


class ProgramParts(NamedTuple):
    id: str
    arch: str
    instance: Built
    driver: Built

    def link(self, compiler: Compiler, folder: Path) -> str:
        """The linker's error, or "" if it has made `PROGRAM` in the folder."""
        objects = [file for file in (self.instance.object_file, self.driver.object_file) if file]
        for file in objects:
            (folder / file.name).symlink_to(file)
        command = [
            *(compiler.path, "--hip-link", f"--offload-arch={self.arch}"),
            *(file.name for file in objects),
            f"-Wl,--defsym={FACTORY}={factory_symbol(self.id, self.instance.suffix)}",
            *("-o", PROGRAM),
        ]
        linked = process.run(command, folder, seconds=300)
        return "" if linked.status == 0 else linked.error


def compile_parts(
    catalog: Catalog, builder: Builder
) -> tuple[dict[str, ProgramParts], dict[str, Verdict]]:
    """By id: each instance with its driver, or the verdict on one that can't be linked."""
    instances = builder.build(catalog.entries)
    sources = {entry.id: driver_source(entry, catalog.gpu) for entry in catalog}
    drivers = builder.build_host_code(sources.values())
    parts, verdicts = {}, {}
    for entry in catalog:
        instance, driver = instances[entry.id], drivers[sources[entry.id]]
        if instance.outcome.status != "ok":
            cause = f"compile: {instance.outcome.status}: {instance.outcome.error}"
            verdicts[entry.id] = Verdict(entry.id, entry.name, "failed", cause)
        elif driver.outcome.status != "ok":
            cause = f"its reference doesn't compile for the CPU: {driver.outcome.error}"
            verdicts[entry.id] = Verdict(entry.id, entry.name, "unjudged", cause)
        else:
            parts[entry.id] = ProgramParts(entry.id, catalog.gpu.name, instance, driver)
    return parts, verdicts
