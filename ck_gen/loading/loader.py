"""Build a catalog from CK's library, C++ sources, manifests and family objects."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from ck_gen.catalog import manifest
from ck_gen.catalog.catalog import Catalog, Context, collect
from ck_gen.ck.gpus import find_gpu
from ck_gen.ck.tree import CkTree, find_tree
from ck_gen.errors import CkGenError, Location, UsageError
from ck_gen.families.shared.family import Family
from ck_gen.io.digests import fingerprint
from ck_gen.io.paths import TABLE_SUFFIXES, StrPath, absolute, as_list
from ck_gen.loading.binding import Declarations
from ck_gen.loading.cpp_files import DATABASE, CppFile, cpp_files, folders_in
from ck_gen.loading.spec import Spec
from ck_gen.model import Found, Origin
from ck_gen.parse.ck_library import read_library
from ck_gen.parse.session import Session, open_session
from ck_gen.parse.sources import read_source


def load(
    *sources: StrPath | Family,
    ck: StrPath | None = None,
    arch: str | None = None,
    folders: str | Iterable[str] = (),
    all_folders: bool = False,
    include_dirs: StrPath | Iterable[StrPath] = (),
    defines: str | Iterable[str] = (),
    keep_going: bool = False,
) -> Catalog:
    """The instances in `sources`: C++ files, folders of them, compilation databases, specs,
    manifests and family objects.

    Without sources, or with `folders` or `all_folders`, those of CK's instance library. With
    `keep_going`, a broken file of a folder or a database only adds to the catalog's `errors`.
    """
    folders = as_list(folders)
    for source in sources:
        if not isinstance(source, str | os.PathLike | Family):
            raise UsageError(
                f"a source is a path or a family object, not a {type(source).__name__}"
            )
    kernels = [source for source in sources if isinstance(source, Family)]
    paths = [_source_path(source) for source in sources if not isinstance(source, Family)]
    manifests = {path: manifest.read(path) for path in paths if is_manifest(path)}
    specs = {path: Spec(path) for path in paths if path.suffix.lower() == ".toml"}
    gpu = find_gpu(arch or next((m.gpu.name for m in manifests.values()), None))
    for path, stored in manifests.items():
        if stored.gpu != gpu:
            message = f"lists instances for {stored.gpu.name}, not for {gpu.name}"
            raise CkGenError(message, Location(str(path)))
    found = [sighting for stored in manifests.values() for sighting in stored.found]
    rejections = [rejection for stored in manifests.values() for rejection in stored.rejections]
    contexts = [stored.context for stored in manifests.values()]
    context = Context(
        None,
        _once(
            *(c.include_dirs for c in contexts), (str(absolute(d)) for d in as_list(include_dirs))
        ),
        _once(*(c.defines for c in contexts), as_list(defines)),
        {str(absolute(path)): fingerprint(path) for path in (*manifests, *specs)},
    )
    wants_library = bool(folders or all_folders or not sources)
    errors: list[CkGenError] = []
    cpp_sources = [path for path in paths if path not in manifests and path not in specs]
    if wants_library or cpp_sources or kernels or specs:
        tree = find_tree(ck)
        with open_session(tree, gpu) as session:
            declarations = Declarations(session, context.include_dirs)
            found = [*map(declarations.rebind, found), *map(declarations.bind, kernels)]
            if wants_library:
                found += read_library(session, tree.folders(folders, everything=all_folders))
            own, errors, context = _read_sources(
                session, cpp_sources, context, keep_going=keep_going
            )
            found += own
            found += _expand(specs.values(), found, session, declarations)
        found = list(_with_portable_paths(found, tree))
        context = attrs.evolve(context, tree=tree.root, inputs=context.inputs | session.inputs)
    return attrs.evolve(collect(found, gpu, context, rejections), errors=tuple(errors))


def _source_path(source: StrPath) -> Path:
    path = Path(source)
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise UsageError("a table holds no instances", Location(str(path)))
    return path / manifest.NAME if path.is_dir() and is_manifest(path) else path


def is_manifest(source: Path) -> bool:
    """A generated library stands for its manifest."""
    if source.is_dir():
        return (source / manifest.NAME).is_file() and (source / "include/ck_gen").is_dir()
    return source.suffix.lower() == ".json" and source.name != DATABASE


def _once(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _read_sources(
    session: Session, sources: Sequence[Path], context: Context, *, keep_going: bool
) -> tuple[list[Found], list[CkGenError], Context]:
    """Also returns the context with what the users' own headers need from their commands."""
    for source in sources:
        session.depend_on(absolute(source))
        for folder, _ in folders_in(source):
            session.depend_on(absolute(folder))
    unique = {(absolute(f.path), f.options): f for source in sources for f in cpp_files(source)}

    def read(file: CppFile) -> list[Found] | CkGenError:
        try:
            if file.error:
                raise file.error
            return read_source(session, file.path, [*context.options, *file.options])
        except CkGenError as error:
            if file.is_named or not keep_going:
                raise
            where = error.location or Location(str(file.path))
            if absolute(where.file) != absolute(file.path):
                return CkGenError(str(error), Location(str(file.path)))
            return CkGenError(error.message, Location(str(file.path), where.line))

    found: list[Found] = []
    errors, needed = [], list[str]()
    results = session.map(read, list(unique.values()), "Reading")
    for file, result in zip(unique.values(), results, strict=True):
        if isinstance(result, CkGenError):
            errors.append(result)
            continue
        found += result
        if any(name.startswith("/") for f in result for name in f.instance.includes):
            needed += file.options
    folders, macros = ([o[2:] for o in needed if o.startswith(flag)] for flag in ("-I", "-D"))
    context = attrs.evolve(
        context,
        include_dirs=_once(context.include_dirs, folders),
        defines=_once(context.defines, macros),
    )
    return found, errors, context


def _expand(
    specs: Iterable[Spec], others: list[Found], session: Session, declarations: Declarations
) -> list[Found]:
    @functools.cache
    def bases() -> Catalog:
        library = read_library(session, session.tree.folders())
        return collect([*others, *library], session.gpu, Context())

    return [
        attrs.evolve(
            declarations.bind(
                kernel, Origin(Location(str(absolute(spec.path)), spec.location.line))
            ),
            rejection=str(violation or ""),
        )
        for spec in specs
        for kernel, violation in spec.expand(session.gpu, lambda id_: bases()[id_].typed)
    ]


def _with_portable_paths(found: Iterable[Found], tree: CkTree) -> Iterator[Found]:
    portable = functools.cache(tree.portable)
    for sighting in found:
        origin = sighting.origin
        row, call = (
            Location(portable(p.file), p.line) for p in (origin.location, origin.registered_at)
        )
        moved = Origin(row, call, origin.folder, origin.defaulted, origin.flags)
        yield Found(sighting.instance, moved, sighting.rejection)
