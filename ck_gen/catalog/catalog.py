"""The catalog: a sorted, duplicate-free set of instances, with origins and rejections."""

import functools
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from ck_gen.catalog.entry import Entry
from ck_gen.catalog.filters import Condition
from ck_gen.catalog.ids import instance_id
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, Location, UsageError, counted
from ck_gen.families import all_families, find_family
from ck_gen.families.shared.tiled import Tiled
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.io.digests import fingerprint
from ck_gen.io.includes import FOLDER_FLAGS
from ck_gen.io.inputs import Dependencies, path_key
from ck_gen.io.paths import StrPath, as_list
from ck_gen.model import Found, Instance, Operation, Origin

_FOLDER_OPTION = re.compile(f"(?:{'|'.join(FOLDER_FLAGS)})(.+)", re.DOTALL)

log = logging.getLogger(__name__)


@attrs.frozen(order=True)
class Rejection:
    """An instance that was found and left out."""

    location: Location
    id: str
    reason: str


@attrs.frozen
class Context:
    """What a compiler needs to see the instances as the parser did."""

    tree: Path | None = None
    """The CK tree whose declarations the instances follow; None if they came from a manifest."""
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    inputs: Dependencies = attrs.Factory(dict)
    """Whatever the instances depend on."""
    folders: tuple[str, ...] = ()
    """Those of CK's library that were read."""
    compiler: StrPath | None = None
    """The compiler that was named for its HIP headers."""
    may_derive: bool = False
    """Whether it was loaded for shapes, and instances may be derived for them."""
    ranks_derived: bool = False
    """Whether derived instances are candidates even for a shape that others can run."""
    kernels_for_parts: frozenset[Tiled] | None = None
    """Under a budget, the only instances that may be derived for the f32 parts of a K."""

    @property
    def options(self) -> list[str]:
        folders = [f"-I{folder}" for folder in self.include_dirs]
        return folders + [f"-D{define}" for define in self.defines]

    def with_options(self, options: Iterable[str]) -> "Context":
        """The context with the folders and the macros among these options as well."""
        folders, defines = dict.fromkeys(self.include_dirs), {}
        for option in (*self.options, *options):
            if folder := _FOLDER_OPTION.fullmatch(option):
                folders[folder[1]] = None
            elif option.startswith("-D"):
                defines[option[2:].partition("=")[0]] = option[2:]
            elif option.startswith("-U"):
                defines.pop(option[2:], None)
        return attrs.evolve(self, include_dirs=tuple(folders), defines=tuple(defines.values()))


@attrs.frozen(cache_hash=True)
class Catalog:
    """The instances for one GPU. Catalogs are equal if their GPU and instances are."""

    gpu: Gpu
    entries: tuple[Entry, ...] = attrs.field(repr=lambda entries: f"<{len(entries)}>")
    rejections: tuple[Rejection, ...] = attrs.field(default=(), eq=False, repr=False)
    context: Context = attrs.field(factory=Context, eq=False, repr=False)
    errors: tuple[CkGenError, ...] = attrs.field(default=(), eq=False, repr=False)
    """One for each file of a folder or a compilation database that couldn't be read."""

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, id_: str) -> Entry:
        """The entry with an id, a name, or the unambiguous start of an id."""
        if "<" in str(id_):
            first, *others = self.named(id_)
            if others:
                ids = ", ".join(entry.id for entry in (first, *others)[:5])
                raise CkGenError(f"{len(others) + 1} instances print this, such as {ids}; name one")
            return first
        start = str(id_).strip().lower().rpartition("_")[2]
        if start in self._by_id:
            return self._by_id[start]
        if start in self._by_other_id:
            return self._by_other_id[start]
        matches = [entry for entry in self if start and entry.id.startswith(start)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise CkGenError(f"'{id_}' is the start of {len(matches)} ids; give more of it")
        for rejection in self.rejections:
            if rejection.id == start:
                raise CkGenError(f"{start} was left out: {rejection.reason}", rejection.location)
        hint = (
            "; it may be in another --folder, or derived for --shapes"
            if self.context.folders
            else ""
        )
        raise CkGenError(
            f"no instance has the id '{id_}' among the {len(self)} for {self.gpu.name}{hint}"
        )

    def named(self, text: str) -> list[Entry]:
        """The entry with an id or a name, or all whose `GetTypeString()` prints this."""
        if "<" not in text:
            return [self[text]]
        given = TypeString.read(text)
        if given and (fitting := [entry for entry, own in self._type_strings if own.fits(given)]):
            return fitting
        raise CkGenError(
            f"none of the {len(self):,} instances for {self.gpu.name} prints this type string; "
            "it may be in another --folder, or of another version of CK"
        )

    @functools.cached_property
    def _type_strings(self) -> list[tuple[Entry, TypeString]]:
        return [(entry, own) for entry in self if (own := entry.type_string(self.gpu))]

    def has_id(self, id_: str) -> bool:
        """For a whole id or a name, also one that is only among an entry's `other_ids`."""
        whole = id_.strip().lower().rpartition("_")[2]
        return whole in self._by_id or whole in self._by_other_id

    def __contains__(self, id_: object) -> bool:
        return (id_.id if isinstance(id_, Entry) else id_) in self._by_id

    @functools.cached_property
    def _by_id(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self}

    @functools.cached_property
    def _by_other_id(self) -> dict[str, Entry]:
        return {id_: entry for entry in self for id_ in entry.other_ids}

    @property
    def duplicates(self) -> int:
        return sum(len(entry.origins) - 1 for entry in self)

    def select(
        self,
        *where: str | Iterable[str],
        family: str | Iterable[str] | None = None,
        ids: str | Iterable[str] | None = None,
    ) -> "Catalog":
        """The entries that meet every condition, such as `"dtype=bf16"` or `"ak1>=8"`."""
        chosen = self
        if ids is not None:
            wanted = {entry.id for text in as_list(ids) for entry in self.named(text)}
            chosen = chosen.keep(lambda entry: entry.id in wanted)
        if family is not None:
            names = {find_family(name).family for name in as_list(family)}
            before, chosen = chosen, chosen.keep(lambda entry: entry.family in names)
            if before and not chosen:
                listed = " or ".join(sorted(names))
                log.warning("no instance is a %s; another --folder may have some", listed)
        operations = {entry.instance.operation for entry in self}
        for text in (text for each in where for text in as_list(each)):
            condition = Condition(text, operations, self.gpu)
            before, chosen = chosen, chosen.keep(condition.holds)
            if before and not chosen:
                log.warning("nothing is left after '%s'%s", text, condition.hint(before))
        return chosen

    def keep(self, wanted: Callable[[Entry], object]) -> "Catalog":
        return attrs.evolve(self, entries=tuple(filter(wanted, self)))

    def runnable(self) -> "Catalog":
        """Without the instances that can run no problem on this GPU, as far as a family knows."""
        return self.reject(lambda entry: entry.why_unrunnable(self.gpu))

    def depending_on(self, *paths: StrPath) -> "Catalog":
        """The catalog with more files among those that it was made from."""
        files = [path for path in paths if Path(path).is_file()]  # a pipe can be read only once
        inputs = self.context.inputs | {path_key(file): fingerprint(file) for file in files}
        return attrs.evolve(self, context=attrs.evolve(self.context, inputs=inputs))

    def reject(self, reason: Callable[[Entry], str | None]) -> "Catalog":
        """Leave out each entry that `reason` has one for, and record it."""
        why = {entry.id: text for entry in self if (text := reason(entry))}
        added = [
            Rejection(origin.location, id_, text)
            for id_, text in why.items()
            for origin in self[id_].origins
        ]
        kept = self.keep(lambda entry: entry.id not in why)
        return attrs.evolve(kept, rejections=tuple(sorted([*self.rejections, *added])))

    def summary(self) -> str:
        unread = f"; files not read: {len(self.errors):,}" if self.errors else ""
        return f"{self.gpu.name}: {counted(len(self), 'instance')}{unread}"

    def accounts(self) -> str:
        """What became of each instance that was found."""
        found = len(self) + self.duplicates + len(self.rejections)
        return (
            f"found {found:,} = {len(self):,} kept + {self.duplicates:,} repeated + "
            f"{len(self.rejections):,} rejected"
        )


def collect(
    found: Iterable[Found],
    gpu: Gpu,
    context: Context,
    rejections: Iterable[Rejection] = (),
    known: Iterable[Entry] = (),
) -> Catalog:
    """All that was found ends up as an entry's first origin, a further one, or a rejection.

    A `known` entry that is unchanged is used again, with all that it has worked out.
    """
    instances: dict[str, Instance] = {}
    origins: dict[str, list[Origin]] = {}
    rejected = list(rejections)
    for each in found:
        id_ = instance_id(each.instance)
        if each.rejection:
            rejected.append(Rejection(each.origin.location, id_, each.rejection))
            continue
        if instances.setdefault(id_, each.instance).values != each.instance.values:
            message = f"this instance and another one, at {origins[id_][0].location}, differ"
            raise CkGenError(f"{message} but share the id {id_}", each.origin.location)
        if more_ids := set(each.instance.other_ids) - set(instances[id_].other_ids):
            all_ids = (*instances[id_].other_ids, *sorted(more_ids))
            instances[id_] = attrs.evolve(instances[id_], other_ids=all_ids)
        if each.instance.own_types and id_ in origins:
            first = Found(instances[id_], origins[id_][0])
            require_one_definition([first, each])
        origins.setdefault(id_, []).append(each.origin)
    entries = [Entry(id_, instances[id_], tuple(sorted(origins[id_]))) for id_ in instances]
    earlier = {(entry.id, entry.origins): entry for entry in known}
    for place, entry in enumerate(entries):
        if (same := earlier.get((entry.id, entry.origins))) and same.instance is entry.instance:
            entries[place] = same
    if unfit := [entry for entry in entries if entry.why_unfit]:
        log.warning(
            "%s can't be ranked or run, such as that at %s: %s",
            counted(len(unfit), "instance"),
            unfit[0].origins[0].location,
            unfit[0].why_unfit,
        )
    for operation in dict.fromkeys(entry.instance.operation for entry in entries):
        _warn_of_changes(operation)
    entries.sort(key=lambda entry: (entry.family is None, entry.name))
    return Catalog(gpu, tuple(entries), tuple(sorted(rejected)), context)


def joined(catalogs: Sequence[Catalog]) -> Catalog:
    """The instances of several catalogs for one GPU."""
    first, *others = catalogs
    if not others:
        return first
    context = first.context
    for other in (catalog.context for catalog in others):
        context = attrs.evolve(
            context.with_options(other.options),
            tree=context.tree and other.tree,
            inputs=context.inputs | other.inputs,
            folders=tuple(sorted({*context.folders, *other.folders})),
        )
    found = [Found(e.instance, origin) for each in catalogs for e in each for origin in e.origins]
    rejections = [rejection for each in catalogs for rejection in each.rejections]
    errors = tuple(error for each in catalogs for error in each.errors)
    whole = collect(found, first.gpu, context, rejections, known=itertools.chain(*catalogs))
    return attrs.evolve(whole, errors=errors)


def require_catalog(catalog: object) -> None:
    if not isinstance(catalog, Catalog):
        raise UsageError(f"expected a catalog from ck_gen.load, not a {type(catalog).__name__}")


def require_one_definition(found: Iterable[Found]) -> None:
    """Ids and generated sources know a user's type by its name alone."""
    known: dict[str, tuple[str, Location]] = {}
    for each in found:
        for name, definition in each.instance.own_types:
            other, place = known.setdefault(name, (definition, each.origin.location))
            if other != definition:
                message = (
                    f"this instance and the one at {place} use two different types named {name}; "
                    "rename one, or put each in a namespace"
                )
                raise CkGenError(message, each.origin.location)


def _warn_of_changes(operation: Operation) -> None:
    """Say where this CK's template is not the one that its family was written for."""
    family = next((family for family in all_families() if family.matches(operation)), None)
    if family is None:
        return
    known = {*family.field_names(), family.wrapping_parameter}
    if missing := family.fields_missing_from(operation):
        log.warning(
            "in this CK, %s has no parameter for %s, so its instances can't be checked or ranked",
            operation.short_name,
            ", ".join(missing),
        )
    elif new := [p.name for p in operation.parameters if p.name not in known]:
        log.warning(
            "%s has parameters that are new to ck-gen, kept by name: %s",
            operation.short_name,
            ", ".join(new),
        )
