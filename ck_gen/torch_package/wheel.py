"""`package`: compile and verify instances, and write them as a wheel that PyTorch can call."""

import keyword
import logging
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ck_gen import __version__
from ck_gen.catalog import manifest
from ck_gen.compile.builder import Builder, BuildOptions, OnEstimate
from ck_gen.compile.linking import objects_of, shared_library, shared_name
from ck_gen.emit.driver import callable_kernel
from ck_gen.emit.launcher import launcher_headers
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import render
from ck_gen.emit.writer import require_output_folder, write_folder
from ck_gen.errors import CkGenError, UsageError, counted
from ck_gen.io.digests import digest, digest_of
from ck_gen.io.files import as_bytes, read_bytes
from ck_gen.io.paths import StrPath
from ck_gen.io.wheels import wheel_archive
from ck_gen.library.planning import Catalogs, Tables, plan_library
from ck_gen.run.verdicts import VerifyReport
from ck_gen.run.verification import build_and_verify

_RUNTIME = Path(__file__).with_name("runtime")
_PLAIN_EXPERTS = Path(__file__).parents[1] / "shapes/plain_experts.py"
# The name is also that of the ops' namespace, in which PyTorch has these.
_TAKEN = {"ck_gen", "torch", "numpy", "aten", "prim", "prims", "inductor", "quantized", "c10d"}

log = logging.getLogger(__name__)


def build_package(
    catalog: Catalogs,
    output: StrPath,
    *,
    name: str,
    tuned: Tables = None,
    lean: bool = False,
    device: str = "auto",
    ck: StrPath | None = None,
    compiler: StrPath | None = None,
    jobs: int | None = None,
    timeout: float = 1800,
    cluster: str | None = None,
    on_estimate: OnEstimate = None,
) -> Path:
    """Write the wheel into the folder `output`, in place of our last one of that name there.

    If an instance is wrong or fails, nothing is written. One that can't be judged gets a warning.
    """
    require_package_name(name)
    plan = plan_library(catalog, ck, tuned, name, lean=lean)
    require_output_folder(plan.tree, Path(output))
    for entry in plan.whole:
        callable_kernel(entry)
    builder = Builder(plan, BuildOptions(compiler, jobs, timeout, cluster, on_estimate))
    built, reports = build_and_verify(builder, device)

    faults = {
        id_: f"{own.outcome.status}: {own.outcome.error}"
        for id_, own in built.items()
        if own.outcome.status != "ok"
    }
    _require_no_fault(faults, reports)
    objects = objects_of(plan, built, builder)
    library = shared_library(plan, objects, builder.compiler, names_hip=False)
    file_name, archive = _wheel(plan, _files(plan, library, reports))
    write_folder(Path(output), {file_name: archive}, {}, f".ck-gen-{name}")
    return Path(output) / file_name


def require_package_name(name: str) -> None:
    is_taken = name in _TAKEN or name in sys.stdlib_module_names or keyword.iskeyword(name)
    if is_taken or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
        raise UsageError(
            f"'{name}' can't name a Python package of its own; try one like my_kernels"
        )


def _require_no_fault(of_compiler: Mapping[str, str], reports: Sequence[VerifyReport]) -> None:
    faults = dict(of_compiler)
    for report in reports:
        for result in report.results:
            if result.status in ("wrong", "failed"):
                faults[result.id] = f"{result.status} on {report.arch}: {result.cause}"
    if faults:
        causes = "".join(f"\n  {id_}: {cause}" for id_, cause in faults.items())
        way_out = f"With --shapes, --where 'id!={','.join(faults)}' takes the next best."
        raise CkGenError(
            f"no package was written, for {counted(len(faults), 'instance')}:{causes}\n{way_out}"
        )

    for report in reports:
        unjudged = [result for result in report.results if result.status == "unjudged"]
        for result in unjudged:
            log.warning(
                "%s is packed, but not verified on %s: %s", result.id, report.arch, result.cause
            )
        if right := len(report.results) - len(unjudged):
            log.info("right on %s: %s", report.place, counted(right, "instance"))


def _files(plan: LibraryPlan, library: bytes, reports: Sequence[VerifyReport]) -> dict[str, bytes]:
    texts = {"launch.h": launcher_headers(plan.name)["launch.h"]}
    for catalog, report in zip(plan.catalogs, reports, strict=True):
        texts[f"manifest.{catalog.gpu.name}.json"] = manifest.dumps(catalog)
        texts[f"verified.{catalog.gpu.name}.json"] = report.without_times().to_json()
    return {
        **{file.name: file.read_bytes() for file in sorted(_RUNTIME.glob("*.py"))},
        "_plain_experts.py": _PLAIN_EXPERTS.read_bytes(),
        **{name: as_bytes(text) for name, text in texts.items()},
        shared_name(plan): library,
    }


def _wheel(plan: LibraryPlan, files: Mapping[str, bytes]) -> tuple[str, bytes]:
    """Its name and its content. It uses no C interface of Python or PyTorch, so it suits any."""
    # pip skips a wheel whose version is installed, so the version must follow the content.
    content = digest_of({name: digest(data) for name, data in files.items()})
    gpus = ".".join(gpu.name for gpu in plan.gpus).replace("-", ".")
    version, tag = f"{__version__}+{gpus}.h{content[:8]}", f"py3-none-linux_{platform.machine()}"
    info = f"{plan.name.lower()}-{version}.dist-info"
    about = render("torch_package/METADATA", name=plan.name, version=version, gpus=plan.gpus)
    members = {f"{plan.name}/{name}": data for name, data in files.items()} | {
        f"{info}/METADATA": about.encode(),
        f"{info}/WHEEL": render("torch_package/WHEEL", tag=tag).encode(),
        f"{info}/licenses/LICENSE": read_bytes(plan.tree.root / "LICENSE"),
    }
    return f"{plan.name.lower()}-{version}-{tag}.whl", wheel_archive(members, f"{info}/RECORD")
