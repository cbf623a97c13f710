"""Compile a catalog: a cached result for each instance, and then the libraries if wanted."""

from pathlib import Path

import attrs

from ck_gen.compile.builder import Builder, BuildOptions, OnEstimate
from ck_gen.compile.linking import objects_of, shared_library, shared_name, static_library
from ck_gen.compile.results import CompileReport, CompileResult
from ck_gen.emit.library import library_files
from ck_gen.emit.library_plan import DEFAULT_NAME
from ck_gen.emit.writer import require_output_folder, write_folder
from ck_gen.errors import UsageError
from ck_gen.io.paths import StrPath
from ck_gen.library.planning import Catalogs, Tables, plan_library


def compile_instances(
    catalog: Catalogs,
    output: StrPath | None = None,
    *,
    ck: StrPath | None = None,
    compiler: StrPath | None = None,
    device_only: bool = False,
    jobs: int | None = None,
    timeout: float = 1800,
    cluster: str | None = None,
    tuned: Tables = None,
    lean: bool = False,
    name: str = DEFAULT_NAME,
    drop_in: bool = False,
    on_estimate: OnEstimate = None,
) -> CompileReport:
    """Compile each instance. With `output`, also write the library of the good ones there."""
    if output and device_only:
        raise UsageError("a library needs the host code too; drop -o or --device-only")
    if drop_in and not output:
        raise UsageError("--drop-in is about the library, which -o writes")
    plan = plan_library(catalog, ck, tuned, name, lean=lean, drop_in=drop_in)
    if output:
        require_output_folder(plan.tree, Path(output))
    builder = Builder(plan, BuildOptions(compiler, jobs, timeout, cluster, on_estimate))
    built = builder.build(plan.whole, device_only=device_only)

    results = [
        CompileResult(e.id, e.name, flags=builder.flags_of(e), **built[e.id].outcome._asdict())
        for e in plan.whole
    ]
    arch, tool = ",".join(gpu.name for gpu in plan.gpus), builder.compiler
    report = CompileReport(arch, tool.version, tuple(results), builder.compiled)

    catalogs = tuple(each.reject(lambda e: built[e.id].outcome.error) for each in plan.catalogs)
    if output and any(catalogs):
        good = attrs.evolve(plan, catalogs=catalogs)
        objects = objects_of(good, built, builder)
        files: dict[str, str | bytes] = {
            **library_files(good),
            "report.json": report.to_json(),
            f"lib{plan.namespace}_instances.a": static_library(good, objects, built, builder),
            shared_name(good): shared_library(good, objects, tool),
        }
        write_folder(Path(output), files, inputs={})
    return report
