"""The sources that a library or a program needs beside its instances."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.compile.job import HOST_ONLY
from ck_gen.compile.store import Built
from ck_gen.emit.adders import adding_source
from ck_gen.emit.launcher_table import Served, adders_of
from ck_gen.emit.library import launcher_sources, lookup_sources, registry_header
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.safeguards import name_of_objects
from ck_gen.io.digests import digest_of
from ck_gen.io.files import as_bytes
from ck_gen.io.includes import includes_in


class Unit(NamedTuple):
    source: str
    library: str
    """The name of the library whose headers it includes."""
    options: tuple[str, ...] = ()
    headers: tuple[tuple[str, str], ...] = ()
    """The path and the text of each that it needs beside those of instances."""
    has_kernels: bool = False

    @property
    def flags(self) -> tuple[str, ...]:
        """A header of the user's may have device variables, which need the device pass."""
        is_own = (each.name.startswith("/") for each in includes_in(as_bytes(self.source)))
        return self.options if self.has_kernels or any(is_own) else (*self.options, HOST_ONLY)


def launcher_units(
    name: str, served: Sequence[Served], built: Mapping[str, Built], gpus: Sequence[Gpu]
) -> dict[str, Unit]:
    """By what a message calls them. Like instances, the kernels that add up parts suit any name."""
    shared = name_of_objects()
    suffix = "_" + digest_of([shared, [gpu.name for gpu in gpus]])[:8]
    kernels = {
        adder.function: Unit(adding_source(shared, adder, suffix), shared, has_kernels=True)
        for adder in adders_of(served)
    }
    sources = launcher_sources(name, served, _suffixes(built) | dict.fromkeys(kernels, suffix))
    return {path: Unit(source, name) for path, source in sources.items()} | kernels


def lookup_units(plan: LibraryPlan, built: Mapping[str, Built]) -> dict[str, Unit]:
    headers = tuple(registry_header(plan).items())
    sources = lookup_sources(plan, _suffixes(built))
    return {path: Unit(source, plan.name, headers=headers) for path, source in sources.items()}


def _suffixes(built: Mapping[str, Built]) -> dict[str, str]:
    return {id_: each.suffix for id_, each in built.items()}
