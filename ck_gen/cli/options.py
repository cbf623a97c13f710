"""The options that several commands share."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import ck_gen
from ck_gen.cli.app import note

if TYPE_CHECKING:
    from ck_gen import Catalog

Command = Callable[..., None]

ck_option = click.option(
    "--ck", metavar="DIR", help="The CK tree.  [default: $CK_DIR, else the pinned tree]"
)
report_option = click.option(
    "--report", metavar="FILE", help="Drop what failed or spills in this compile report."
)
keep_spilling_option = click.option(
    "--keep-spilling", is_flag=True, help="With --report, drop only what failed."
)
_SELECTION = (
    click.argument("sources", nargs=-1, metavar="[SOURCE]..."),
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
    click.option("--id", "ids", multiple=True, metavar="ID", help="Only these instances."),
    click.option("-I", "include_dirs", multiple=True, metavar="DIR", help="A header folder."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="A macro."),
    report_option,
    keep_spilling_option,
)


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

    def load(self, *, keep_going: bool = False) -> "Catalog":
        catalog = ck_gen.load(
            *self.sources,
            ck=self.ck,
            arch=self.arch,
            folders=self.folders,
            all_folders=self.all_folders,
            include_dirs=self.include_dirs,
            defines=self.defines,
            keep_going=keep_going,
        )
        for error in catalog.errors:
            note(error.report())
        if self.report:
            report = ck_gen.CompileReport.read(self.report)
            catalog = report.drop_from(catalog, keep_spilling=self.keep_spilling)
        note(catalog.accounts())
        ids = [id_ for group in self.ids for id_ in group.split(",")]
        return catalog.select(*self.where, family=self.family or None, ids=ids or None)


def selecting(command: Command) -> Command:
    """Give a command the options that choose instances, as its `selection` argument."""

    @functools.wraps(command)
    def with_selection(**options: Any) -> None:
        selection = Selection(**{name: options.pop(name) for name in Selection._fields})
        command(selection=selection, **options)

    decorated: Command = with_selection
    for option in reversed(_SELECTION):
        decorated = option(decorated)
    return decorated


def format_option(*choices: str) -> Callable[[Command], Command]:
    return click.option(
        "--format", "format_", type=click.Choice(choices), default=choices[0], show_default=True
    )
