"""Build the wheel, byte for byte the same from the same tree and options."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ck_gen import __version__
from ck_gen.catalog import manifest
from ck_gen.catalog.catalog import Catalog
from ck_gen.ck import DEFAULT_ARCH
from ck_gen.ck.ck_build import require_support
from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.ck.tree import find_tree
from ck_gen.compile.builder import BuildOptions, OnEstimate
from ck_gen.compile.results import CompileReport
from ck_gen.emit.render import render
from ck_gen.emit.writer import require_output_folder, write_folder
from ck_gen.errors import CkGenError, UsageError, suggest
from ck_gen.inductor.contents import WheelContents, choose_contents
from ck_gen.inductor.forms import forms_asked_by
from ck_gen.inductor.narrowing import for_workload, ids_for_table, meeting, shapes_of_rows
from ck_gen.inductor.package import package_files
from ck_gen.inductor.prebuilt import PrebuildOptions, Prebuilt, prebuild
from ck_gen.inductor.rows import POOLS
from ck_gen.inductor.targets import TARGETS
from ck_gen.io.digests import digest, digest_of
from ck_gen.io.files import read_bytes
from ck_gen.io.paths import StrPath, as_list
from ck_gen.io.wheels import wheel_archive
from ck_gen.library.planning import Catalogs, Tables, as_catalogs, as_tables
from ck_gen.loading.sources import Sources
from ck_gen.problems.shape import Shape
from ck_gen.tuning import DEFAULT_TOP
from ck_gen.tuning.stored_table import StoredTable
from ck_gen.tuning.table import TunedTable
from ck_gen.tuning.table_file import tuned_table
from ck_gen.tuning.table_sources import with_instances_of

# The name of CK's own package, so that pip replaces it instead of mixing the two.
_DISTRIBUTION = "rocm_composable_kernel"

_USED_BY_PYTORCH = ("gfx90a", "gfx942", "gfx950")

log = logging.getLogger(__name__)


def build_inductor_wheel(
    output: StrPath,
    *,
    ck: StrPath | None = None,
    arch: str | Iterable[str] = DEFAULT_ARCH,
    pool: str = "default",
    derived: bool = True,
    report: CompileReport | None = None,
    keep_spilling: bool = False,
    shapes: Iterable[Shape] | None = None,
    top: int = DEFAULT_TOP,
    compute_units: int | None = None,
    max_instances: int | None = None,
    allow_unserved: bool = False,
    where: str | Iterable[str] = (),
    instances: Catalogs | None = None,
    tuned: Tables = None,
    prebuilt: bool = False,
    lean: bool = False,
    device: str = "auto",
    compiler: StrPath | None = None,
    jobs: int | None = None,
    timeout: float = 1800,
    cluster: str | None = None,
    on_estimate: OnEstimate = None,
) -> Path:
    """Write the `ck4inductor` wheel into the folder `output`, in place of our last one there.

    It holds the rows of CK's tables or else `instances`, narrowed by `where`, `tuned` and `shapes`.
    `instances` and `tuned` may each hold one for each GPU.
    With `prebuilt`, its ops are compiled and verified; the arguments after that one say how.
    """
    shapes = None if shapes is None else list(shapes)
    if prebuilt and not (where or instances or tuned or shapes):
        raise UsageError(
            "prebuilding every op would take days; choose some with --shapes, --tuned, --id or "
            "--where"
        )
    if pool not in POOLS:
        raise UsageError(f"unknown pool '{pool}'{suggest(pool, POOLS)}")
    named = {find_gpu(name) for name in as_list(arch)}
    gpus = sorted(named or [find_gpu(None)], key=lambda gpu: gpu.name)
    tree = find_tree(ck)
    require_output_folder(tree, Path(output))
    require_support(tree, gpus)
    if others := [gpu.device for gpu in gpus if gpu.device not in _USED_BY_PYTORCH]:
        log.warning(
            "PyTorch won't use CK on %s unless you add it to torch._inductor.config.rocm."
            "ck_supported_arch",
            " or ".join(others),
        )
    licence = read_bytes(tree.root / "LICENSE")
    names = [gpu.name for gpu in gpus]
    faults = report.faults(names, keep_spilling=keep_spilling) if report else {}
    catalogs = [] if instances is None else as_catalogs(instances)
    if catalogs or tuned is None:
        tables = as_tables(tuned, catalogs)
        entries = {entry: None for catalog in catalogs for entry in catalog}
    else:
        tables = _tables_alone(tuned, gpus, ck)
        entries = {entry: None for table in tables for entry in table.catalog}
    own = Catalog(gpus[0], tuple(entries))
    chosen = choose_contents(tree, gpus, POOLS[pool], faults, derived=derived, instances=own)
    if catalogs and not tables:
        chosen = chosen.only(own)
        if lacking := len(own) - len(chosen.ops) - len(chosen.wmma):
            log.warning("Inductor can't use %d of the %d instances", lacking, len(own))
    chosen = meeting(chosen, as_list(where))
    if tables and chosen.ops:
        chosen = chosen.only({id_ for table in tables for id_ in ids_for_table(chosen, table)})
    if shapes is not None and chosen.ops:
        chosen = for_workload(
            chosen, gpus, shapes, top, compute_units, max_instances, allow_unserved=allow_unserved
        )
    _log_counts(chosen, is_narrowed=bool(where or shapes or own))

    compiled = None
    if prebuilt:
        wanted = forms_asked_by([*(shapes or ()), *shapes_of_rows(tables)], gpus[0])
        build = BuildOptions(compiler, jobs, timeout, cluster, on_estimate)
        compiled = prebuild(chosen, tree, gpus, wanted, PrebuildOptions(build, device, lean))
        chosen = chosen.prebuilt_as(compiled.forms)
        if shapes and compiled.faulty:  # a shape may have lost all of its ops
            whole = chosen.only(compiled.forms.keys() - compiled.faulty)
            for_workload(whole, gpus, shapes, top, compute_units, allow_unserved=allow_unserved)
    package = package_files(tree, gpus, chosen, compiled)
    name, archive = _wheel(package, gpus, licence, compiled)
    contents: dict[str, str | bytes] = {
        "ck4inductor.json": manifest.dumps(chosen.catalog),
        name: archive,
    }
    write_folder(Path(output), contents, {}, ".ck-gen-wheel")
    return Path(output) / name


def _wheel(
    package: dict[str, bytes], gpus: Sequence[Gpu], licence: bytes, prebuilt: Prebuilt | None
) -> tuple[str, bytes]:
    """Its name and its content."""
    # pip skips a wheel whose version is installed, so the version must follow the content.
    content = digest_of({name: digest(data) for name, data in package.items()})
    names = ".".join(gpu.name for gpu in gpus).replace("-", ".")
    version = f"{__version__}+{names}.h{content[:8]}"
    tag = "py3-none-linux_x86_64" if prebuilt else "py3-none-any"
    package["_version.py"] = f'__version__ = "{version}"\n'.encode()
    info = f"{_DISTRIBUTION}-{version}.dist-info"
    about = render("inductor/METADATA", version=version, gpus=gpus, prebuilt=prebuilt)
    members = {f"ck4inductor/{name}": data for name, data in sorted(package.items())} | {
        f"{info}/METADATA": about.encode(),
        f"{info}/WHEEL": render("inductor/WHEEL", tag=tag).encode(),
        f"{info}/licenses/LICENSE": licence,
    }
    return f"{_DISTRIBUTION}-{version}-{tag}.whl", wheel_archive(members, f"{info}/RECORD")


def _tables_alone(tuned: Tables, gpus: Sequence[Gpu], ck: StrPath | None) -> tuple[TunedTable, ...]:
    if not isinstance(tuned, str | os.PathLike):
        return as_tables(tuned, [Catalog(gpu, ()) for gpu in gpus])
    stored = StoredTable.read(tuned)
    sources = [Sources(ck=os.fspath(ck) if ck else None, arch=gpu.name) for gpu in gpus]
    return tuple(tuned_table(stored, with_instances_of(stored, each)) for each in sources)


def _log_counts(chosen: WheelContents, *, is_narrowed: bool) -> None:
    if not chosen.ops and not chosen.wmma:
        raise CkGenError("found no instance that Inductor could use on these GPUs")
    counts = Counter((op.kernel.family, bool(op.changes)) for op in chosen.ops)
    for family in TARGETS:
        own, derived = counts[family, False], counts[family, True]
        say = log.info if own + derived or is_narrowed else log.warning
        say(f"{family}: {own:,} instances from CK's tables, {derived:,} derived")
    if chosen.wmma:
        log.info("WMMA: %d instances", len(chosen.wmma))
    log.info("left out: %d rows, listed in the wheel's data/left_out.json", len(chosen.left_out))
