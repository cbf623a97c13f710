"""The options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import ck_gen
from ck_gen.cli.app import note

if TYPE_CHECKING:
    from ck_gen import Catalog, TunedTable

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

ck_option = click.option(
    "--ck", metavar="DIR", help="The CK tree.  [default: $CK_DIR, else the pinned tree]"
)
output_option = click.option(
    "-o", "--output", "folder", required=True, metavar="DIR", help="Where to write."
)
report_option = click.option(
    "--report", metavar="FILE", help="Drop what failed or spills in this compile report."
)
keep_spilling_option = click.option(
    "--keep-spilling", is_flag=True, help="With --report, drop only what failed."
)
SHAPES_OPTIONS = (
    click.option("--shapes", metavar="FILE", help="Only what the sizes in this CSV file need."),
    click.option(
        "--top",
        type=click.IntRange(1),
        default=5,
        show_default=True,
        help="Instances for each shape, type and layout.",
    ),
    click.option(
        "--compute-units",
        type=click.IntRange(1),
        metavar="N",
        help="To rank for.  [default: the most that this GPU has]",
    ),
)
_SELECTION = (
    ck_option,
    click.option("--arch", metavar="GPU", help="The GPU.  [default: gfx942]"),
    click.option(
        "--family",
        multiple=True,
        type=click.Choice(["universal_gemm", "batched_gemm", "grouped_conv_fwd"]),
        help="Only this family.",
    ),
    click.option(
        "--folder", "folders", multiple=True, metavar="NAME", help="A folder of CK's library."
    ),
    click.option("--all", "all_folders", is_flag=True, help="Every GEMM and convolution folder."),
    click.option(
        "--where",
        multiple=True,
        metavar="FIELD=VALUE",
        help="A condition: dtype=f16,bf16  layout=rcr  'm_per_block>=128'  'tile=256x*'",
    ),
    click.option("--dtype", metavar="TYPE", help="Only this type of inputs, such as bf16."),
    click.option("--layout", metavar="LAYOUT", help="Only this layout, such as rcr or NHWGC."),
    click.option("--id", "ids", multiple=True, metavar="ID", help="Only these instances."),
    click.option("-I", "include_dirs", multiple=True, metavar="DIR", help="A header folder."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="A macro."),
    report_option,
    keep_spilling_option,
    *SHAPES_OPTIONS,
    click.option("--tuned", metavar="FILE", help="Only the instances of this tuned table."),
)
_NEEDS = {"top": "shapes", "compute_units": "shapes", "keep_spilling": "report"}


class Selection(NamedTuple):
    sources: tuple[str, ...]
    ck: str | None
    arch: str | None
    family: tuple[str, ...]
    folders: tuple[str, ...]
    all_folders: bool
    where: tuple[str, ...]
    ids: tuple[str, ...]
    include_dirs: tuple[str, ...]
    defines: tuple[str, ...]
    report: str | None
    keep_spilling: bool
    dtype: str | None
    layout: str | None
    shapes: str | None
    top: int
    compute_units: int | None
    tuned: str | None

    @property
    def other_files(self) -> list[str]:
        return [file for file in (self.report, self.shapes, self.tuned) if file]

    def load(self, *, keep_going: bool = False) -> "Catalog":
        return self.load_with_table(keep_going=keep_going)[0]

    def load_with_table(self, *, keep_going: bool = False) -> "tuple[Catalog, TunedTable | None]":
        from ck_gen.catalog.filters import shorthand
        from ck_gen.workload.tuned import only_gpu

        # The small files first, so that a fault in one shows at once.
        shapes = ck_gen.read_shapes(self.shapes) if self.shapes else None
        report = ck_gen.CompileReport.read(self.report) if self.report else None
        catalog = ck_gen.load(
            *self.sources,
            ck=self.ck,
            arch=self.arch or (only_gpu(self.tuned) if self.tuned else None),
            folders=self.folders,
            all_folders=self.all_folders,
            include_dirs=self.include_dirs,
            defines=self.defines,
            keep_going=keep_going,
        ).depending_on(*self.other_files)
        for error in catalog.errors:
            note(error.report())
        if report:
            catalog = report.drop_from(catalog, keep_spilling=self.keep_spilling)
        note(catalog.accounts())
        table = ck_gen.load_tuned(self.tuned, catalog) if self.tuned else None
        ids = [id_ for group in self.ids for id_ in group.split(",")]
        where = [*shorthand(self.dtype, self.layout), *self.where]
        catalog = catalog.select(ids=table.ids if table else None)
        catalog = catalog.select(*where, family=self.family or None, ids=ids or None)
        if shapes:
            catalog = ck_gen.for_shapes(catalog, shapes, self.top, compute_units=self.compute_units)
        return catalog, table


def with_options(options: Sequence[Decorator]) -> Decorator:
    return lambda command: functools.reduce(lambda c, option: option(c), options[::-1], command)


def selecting_from(sources: Decorator) -> Decorator:
    """Give a command the options that choose instances, as its `selection` argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_selection(**options: Any) -> None:
            selection = Selection(**{name: options.pop(name) for name in Selection._fields})
            require_companions()
            command(selection=_with_table_from_sources(selection), **options)

        return with_options([sources, *_SELECTION])(with_selection)

    return decorate


selecting = selecting_from(click.argument("sources", nargs=-1, metavar="[SOURCE]..."))


def require_companions() -> None:
    context = click.get_current_context()
    for name, needed in _NEEDS.items():
        is_given = context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
        if is_given and not context.params[needed]:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --{needed}.")


def _with_table_from_sources(selection: Selection) -> Selection:
    from ck_gen.io.paths import TABLE_SUFFIXES

    tables = [name for name in selection.sources if name.lower().endswith(TABLE_SUFFIXES)]
    if len(tables) + bool(selection.tuned) > 1:
        raise click.UsageError("Name one tuned table at a time.")
    sources = tuple(name for name in selection.sources if name not in tables)
    return selection._replace(sources=sources, tuned=tables[0]) if tables else selection


def format_option(*choices: str) -> Decorator:
    return click.option(
        "--format", "format_", type=click.Choice(choices), default=choices[0], show_default=True
    )
