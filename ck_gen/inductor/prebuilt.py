"""Compile and verify a wheel's ops, in the forms in which Inductor renders them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog, Context, collect
from ck_gen.catalog.columns import column
from ck_gen.catalog.ids import instance_id
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.compile.builder import Builder, BuildOptions
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.store import Built
from ck_gen.errors import CkGenError, counted
from ck_gen.inductor.contents import WheelContents
from ck_gen.inductor.forms import forms_of
from ck_gen.library.planning import plan_library
from ck_gen.loading.binding import Declarations
from ck_gen.parse.session import open_session
from ck_gen.run.verdicts import VerifyReport
from ck_gen.run.verification import build_and_verify

log = logging.getLogger(__name__)


class PrebuildOptions(NamedTuple):
    build: BuildOptions
    device: str
    is_lean: bool


class Toolchain(NamedTuple):
    """The versions that the object files were compiled against."""

    hip: tuple[int, int]
    libstdcxx: int
    glibc: int

    @property
    def hip_version(self) -> str:
        return ".".join(map(str, self.hip))


class Prebuilt(NamedTuple):
    forms: dict[str, dict[str, str]]
    """By the id of an op and the name of a form, the id of the instance that is right."""
    faulty: set[str]
    """The ops of which a form is left out."""
    catalog: Catalog
    """The instances that are right."""
    built: Mapping[str, Built]
    reports: Sequence[VerifyReport]
    toolchain: Toolchain


def prebuild(
    contents: WheelContents,
    tree: CkTree,
    gpus: Sequence[Gpu],
    wanted: Collection[str],
    options: PrebuildOptions,
) -> Prebuilt:
    """An op gets the `wanted` forms, or all of its own if it has none of those."""
    forms, catalog = _instances(contents, tree, gpus[0], wanted)
    plan = plan_library([attrs.evolve(catalog, gpu=gpu) for gpu in gpus], tree.root)
    # The wheel never splits K, and the kernels for that would take half of the time.
    plan = attrs.evolve(plan, is_lean=options.is_lean, is_unsplit=True)
    builder = Builder(plan, options.build)
    builder.compiler.require(gpus[0])
    toolchain = _toolchain_of(builder.compiler, gpus[0])
    built, reports = build_and_verify(builder, options.device)

    faults = {
        result.id: f"{result.status} on {report.arch}: {result.cause}"
        for report in reports
        for result in report.results
        if result.status != "right"
    }
    right: dict[str, dict[str, str]] = {}
    for op, ids in forms.items():
        for name, id_ in ids.items():
            if id_ in faults:
                log.warning("%s is left out in the form %s, which is %s", op, name, faults[id_])
            else:
                right.setdefault(op, {})[name] = id_
    if not right:
        raise CkGenError("no wheel was written, as no op was shown to be right")
    kept = plan.whole.keep(lambda entry: entry.id not in faults)
    places = "; ".join(report.place for report in reports)
    ops = counted(len(right), "op")
    log.info("prebuilt %s with HIP %s, right on %s:", ops, toolchain.hip_version, places)
    _log_forms(contents, right)
    faulty = {op for op, ids in forms.items() if right.get(op) != ids}
    return Prebuilt(right, faulty, kept, built, reports, toolchain)


def _instances(
    contents: WheelContents, tree: CkTree, gpu: Gpu, wanted: Collection[str]
) -> tuple[dict[str, dict[str, str]], Catalog]:
    ids: dict[str, dict[str, str]] = {}
    found = []
    with open_session(tree, gpu) as session:
        declarations = Declarations(session)
        for op in contents.ops:
            forms = forms_of(op.kernel, gpu)
            for name in [name for name in forms if name in wanted] or forms:
                found.append(declarations.bind(forms[name]))
                ids.setdefault(op.id, {})[name] = instance_id(found[-1].instance)
    if not ids:
        raise CkGenError("no function of PyTorch can come to any of these ops")
    if unreachable := len(contents.ops) - len(ids):
        log.info("left out: %s that Inductor never takes", counted(unreachable, "op"))
    return ids, collect(found, gpu, Context())


def _toolchain_of(compiler: Compiler, gpu: Gpu) -> Toolchain:
    names = "HIP_VERSION_MAJOR", "HIP_VERSION_MINOR", "_GLIBCXX_RELEASE", "__GLIBC_MINOR__"
    major, minor, libstdcxx, glibc = compiler.numbers(names, ["hip/hip_version.h", "vector"], gpu)
    return Toolchain((major, minor), libstdcxx, glibc)


def _log_forms(contents: WheelContents, forms: Mapping[str, Mapping[str, str]]) -> None:
    """A line such as `universal_gemm bf16 rcr: 12 plain, 12 bias` for each kind of op."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in contents.catalog:
        dtype, layout = (column(entry.instance, field) for field in ("dtype", "layout"))
        for name in forms.get(entry.id, ()):
            counts[f"{entry.family} {dtype} {layout}"][name] += 1
    for kind, of_kind in sorted(counts.items()):
        log.info("  %s: %s", kind, ", ".join(f"{n:,} {name}" for name, n in of_kind.items()))
