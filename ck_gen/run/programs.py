"""Make a program of each instance: its object file, the launcher and a driver."""

import itertools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.compile.builder import Builder
from ck_gen.compile.linking import link_command, run_on_objects
from ck_gen.compile.store import Built
from ck_gen.compile.units import Unit, launcher_units
from ck_gen.emit.driver import driver_source
from ck_gen.emit.launcher_table import Served
from ck_gen.emit.library_plan import DEFAULT_NAME
from ck_gen.run.verdicts import Judgement, Verdict


class Program(NamedTuple):
    entry: Entry
    """The instance that it runs."""
    parts_of: Entry | None = None
    """If that computes the f32 parts of a problem, an instance with the problem's signature."""

    @property
    def name(self) -> str:
        return f"{self.entry.id}_for_{self.parts_of.id}" if self.parts_of else self.entry.id

    def served(self, gpu: Gpu) -> Served:
        if self.parts_of:
            return Served(gpu, self.parts_of, [], [self.entry])
        return Served(gpu, self.entry, [self.entry])

    def verdict(self, status: Judgement, cause: str) -> Verdict:
        return Verdict(self.entry.id, self.entry.name, status, cause)


class Linkable(NamedTuple):
    command: list[str]
    objects: list[Path]

    def link(self, folder: Path) -> str:
        """The linker's error, or "" if it has made `linking.RESULT` in the folder."""
        return run_on_objects(self.command, self.objects, folder)


def compile_programs(
    programs: Collection[Program], gpu: Gpu, builder: Builder
) -> Mapping[Program, Linkable | Verdict]:
    """The object files of each program, or the verdict on one that can't be linked.

    The plan's name is no part of a program, so all commands share what this compiles.
    """
    plan = builder.plan
    instances = builder.build(program.entry for program in programs)
    results: dict[Program, Linkable | Verdict] = {}
    drivers, launchers = {}, {}
    for program in programs:
        if (outcome := instances[program.entry.id].outcome).status != "ok":
            cause = f"compile: {outcome.status}: {outcome.error}"
            results[program] = program.verdict("failed", cause)
        else:
            source = driver_source(program.parts_of or program.entry, gpu)
            drivers[program] = Unit(source, DEFAULT_NAME, ("-O1",))
            units = launcher_units(DEFAULT_NAME, [program.served(gpu)], instances, plan.gpus)
            launchers[program] = units.values()

    built = builder.build_others(itertools.chain(drivers.values(), *launchers.values()))
    command = [*link_command(plan, builder.compiler), "-ldl"]
    for program, driver in drivers.items():
        launcher = [built[unit] for unit in launchers[program]]
        if error := _first_error(built[driver]):
            cause = f"its reference doesn't compile for the CPU: {error}"
            results[program] = program.verdict("unjudged", cause)
        elif error := _first_error(*launcher):
            results[program] = program.verdict("failed", f"its launcher doesn't compile: {error}")
        else:
            parts = instances[program.entry.id], built[driver], *launcher
            results[program] = Linkable(command, [p.object_file for p in parts if p.object_file])
    return results


def _first_error(*parts: Built) -> str:
    return next((part.outcome.error for part in parts if part.outcome.status != "ok"), "")
