"""Build a catalog from CK's library, C++ sources, manifests and family objects."""

import functools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from ck_gen.catalog import manifest
from ck_gen.catalog.catalog import Catalog, Context, collect
from ck_gen.catalog.ids import instance_id
from ck_gen.ck.ck_build import require_support
from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.ck.tree import CkTree, find_tree
from ck_gen.errors import CkGenError, Location, UsageError
from ck_gen.families.shared.family import Family
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import StrPath, absolute, as_list, is_table, plain_suffix
from ck_gen.loading.binding import Declarations
from ck_gen.loading.cpp_files import DATABASE
from ck_gen.loading.derived import MODES, with_derived
from ck_gen.loading.needed_folders import folders_for, lacking, only_for
from ck_gen.loading.own_sources import from_source, read_own_sources
from ck_gen.loading.sources import Sources
from ck_gen.loading.spec import Spec
from ck_gen.model import Found, Origin
from ck_gen.parse.ck_library import read_library
from ck_gen.parse.session import Session, open_session
from ck_gen.problems.shape import Shape, merged

log = logging.getLogger(__name__)


def load(
    *sources: StrPath | Family,
    ck: StrPath | None = None,
    arch: str | None = None,
    folders: str | Iterable[str] = (),
    all_folders: bool = False,
    include_dirs: StrPath | Iterable[StrPath] = (),
    defines: str | Iterable[str] | Mapping[str, object] = (),
    keep_going: bool = False,
    compiler: StrPath | None = None,
    shapes: Iterable[Shape] = (),
    derive: str = "missing",
) -> Catalog:
    """The instances in `sources`: C++ files, folders of them, compilation databases, specs,
    manifests and family objects.

    Without sources, or with `folders` or `all_folders`, those of CK's instance library: with none
    of the three, the default folders and those that `shapes` need. With
    `keep_going`, a broken file of a folder or a database only adds to the catalog's `errors`.
    HIP's headers are those of `compiler`, else of `ROCM_PATH`.

    Instances are derived for the `shapes` that CK's library can't run. `derive="always"` does so
    for every shape and beside any source, and `derive="never"` for none.
    """
    if not isinstance(arch, str | None):
        raise UsageError(f"a catalog is for one GPU, so arch is one name, not {arch!r}")
    if derive not in MODES:
        raise UsageError(f"derive can't be {derive!r}; choose from {', '.join(MODES)}")
    folders, shapes = as_list(folders), merged(shapes)
    settings = Sources(
        tuple(map(str, sources)),
        ck,
        arch,
        compiler,
        tuple(folders),
        all_folders,
        tuple(map(os.fspath, as_list(include_dirs))),
        tuple(_definitions(defines)),
    )
    catalog = _read(_sort_by_kind(sources, arch), settings, shapes, keep_going=keep_going)
    return with_derived(catalog, shapes, settings, derive)


def _read(named: "_Named", sources: Sources, shapes: list[Shape], *, keep_going: bool) -> Catalog:
    wants_library = bool(sources.folders or sources.all_folders or not sources.paths)
    manifests = named.manifests.values()
    gpu = _gpu(sources.arch, named.manifests)

    found = [
        each for path, stored in named.manifests.items() for each in from_source(path, stored.found)
    ]
    rejections = [each for stored in manifests for each in stored.rejections]
    options = [option for stored in manifests for option in stored.context.options]
    options += sources.options
    inputs = Inputs()
    inputs.add_paths(*named.manifests, *named.specs)
    context = Context(inputs=inputs.states, compiler=sources.compiler).with_options(options)
    if not (wants_library or named.cpp_sources or named.kernels or named.specs):
        return collect(found, gpu, context, rejections)  # manifests alone need no CK tree

    tree = find_tree(sources.ck)
    require_support(tree, [gpu])
    with open_session(tree, gpu, sources.compiler) as session:
        declarations = Declarations(session, context.include_dirs)
        found = [*map(declarations.rebind, found), *map(declarations.bind, named.kernels)]
        if wants_library:
            folders = tree.folders(sources.folders, everything=sources.all_folders)
            context = attrs.evolve(context, folders=tuple(folders))
            found += read_library(session, context.folders)
        if shapes and not sources.are_named:
            defaults = collect(_with_portable_paths(found, tree), gpu, _read_in(session, context))
            shapes = lacking(shapes, defaults)
            wanted = folders_for({shape.signature(gpu) for shape in shapes}, gpu)
            more = sorted(wanted.intersection(tree.present_folders()))
            if not more:
                return defaults
            log.info("the shapes also need the folders %s", ", ".join(more))
            context = attrs.evolve(context, folders=tuple(sorted({*context.folders, *more})))
            found += read_library(session, more)
            both = collect(_with_portable_paths(found, tree), gpu, _read_in(session, context))
            return only_for(shapes, both, defaults)
        own = read_own_sources(session, named.cpp_sources, context.options, keep_going=keep_going)
        found += own.found
        found += _expand(named.specs.values(), found, session, declarations)
    context = _read_in(session, context).with_options(own.options)
    catalog = collect(_with_portable_paths(found, tree), gpu, context, rejections)
    return attrs.evolve(catalog, errors=tuple(own.errors))


def _read_in(session: Session, context: Context) -> Context:
    inputs = context.inputs | session.inputs.states
    return attrs.evolve(context, tree=session.tree.root, inputs=inputs)


def _definitions(defines: str | Iterable[str] | Mapping[str, object]) -> list[str]:
    if not isinstance(defines, Mapping):
        return as_list(defines)
    values = {name: int(v) if isinstance(v, bool) else v for name, v in defines.items()}
    return [name if value is None else f"{name}={value}" for name, value in values.items()]


class _Named(NamedTuple):
    kernels: list[Family]
    manifests: dict[Path, manifest.Manifest]
    specs: dict[Path, Spec]
    cpp_sources: list[Path]


def _sort_by_kind(sources: Iterable[object], arch: str | None) -> _Named:
    named = _Named([], {}, {}, [])
    for source in sources:
        if isinstance(source, Family):
            named.kernels.append(source)
            continue
        if not isinstance(source, str | os.PathLike):
            kind = type(source).__name__
            raise UsageError(f"a source is a path or a family object, not a {kind}")
        path = _source_path(source, arch)
        if is_manifest(path):
            named.manifests[path] = manifest.read(path)
        elif plain_suffix(path) == ".toml":
            named.specs[path] = Spec(path)
        else:
            named.cpp_sources.append(path)
    return named


def _gpu(arch: str | None, manifests: Mapping[Path, manifest.Manifest]) -> Gpu:
    """The named GPU, else that of the manifests, else the default one."""
    gpu = find_gpu(arch or next((stored.gpu.name for stored in manifests.values()), None))
    for path, stored in manifests.items():
        if stored.gpu != gpu:
            message = f"lists instances for {stored.gpu.name}, not for {gpu.name}"
            raise CkGenError(message, Location(str(path)))
    return gpu


def _source_path(source: StrPath, arch: str | None) -> Path:
    path = Path(source)
    if is_table(path):
        raise UsageError("a table holds no instances", Location(str(path)))
    if not (path.is_dir() and is_manifest(path)):
        return path
    by_gpu = {file.name: file for file in path.glob(manifest.name_for("*"))}
    if by_gpu and not arch:
        raise UsageError("this library is for several GPUs; name one", Location(str(path)))
    return by_gpu.get(manifest.name_for(find_gpu(arch).name), path / manifest.NAME)


def is_cpp_source(source: str) -> bool:
    """As opposed to a spec, a manifest, and an instance that has no source."""
    return bool(source) and not (is_manifest(Path(source)) or plain_suffix(Path(source)) == ".toml")


def is_manifest(source: Path) -> bool:
    """A generated library stands for its manifest."""
    if source.is_dir():
        return (source / manifest.NAME).is_file() and any(source.glob("include/*/registry.hpp"))
    return plain_suffix(source) == ".json" and source.name != DATABASE


def _expand(
    specs: Iterable[Spec], others: list[Found], session: Session, declarations: Declarations
) -> list[Found]:
    @functools.cache
    def bases() -> Catalog:
        library = read_library(session, session.tree.folders())
        return collect([*others, *library], session.gpu, Context())

    found = []
    for spec in specs:
        file = str(absolute(spec.path))
        for each in spec.expand(session.gpu, lambda id_: bases()[id_].typed):
            origin = Origin(Location(file, each.location.line), source=file)
            instance = declarations.bind(each.kernel, beside=spec.path.parent).instance
            twins = (declarations.bind(twin, beside=spec.path.parent) for twin in each.twins)
            instance = attrs.evolve(
                instance, other_ids=tuple(instance_id(t.instance) for t in twins)
            )
            found.append(Found(instance, origin, rejection=str(each.pruned_by or "")))
    return found


def _with_portable_paths(found: Iterable[Found], tree: CkTree) -> Iterator[Found]:
    @functools.cache
    def portable(place: Location) -> Location:
        return Location(tree.portable(place.file), place.line)

    for each in found:
        old = each.origin
        row, call = portable(old.location), portable(old.registered_at)
        new = Origin(row, call, old.folder, old.defaulted, old.flags, old.source)
        yield Found(each.instance, new, each.rejection)
