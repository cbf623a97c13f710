"""The options that several commands share."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ck_gen.ck import DEFAULT_ARCH
from ck_gen.cli.app import note, output
from ck_gen.commands.filters import Filters
from ck_gen.commands.input_files import InputFiles
from ck_gen.commands.selection import RankingOptions, Selection
from ck_gen.families import FAMILY_NAMES
from ck_gen.loading.sources import Sources
from ck_gen.tuning import DEFAULT_TOP

if TYPE_CHECKING:
    from ck_gen import CompileEstimate

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def _list_option(*names: str, **settings: Any) -> Decorator:
    """Repeating it means the same as commas between its values."""
    return click.option(
        *names, multiple=True, callback=lambda _, __, values: ",".join(values) or None, **settings
    )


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
    click.option(
        "--shapes",
        multiple=True,
        metavar="FILE",
        help="Only the candidates for the sizes in this table or log.",
    ),
    click.option(
        "--top",
        type=click.IntRange(1),
        default=DEFAULT_TOP,
        show_default=True,
        help="Candidates for each shape and signature.",
    ),
    click.option(
        "--compute-units",
        type=click.IntRange(1),
        metavar="N",
        help="Rank for a card with this many.  [default: that of --arch]",
    ),
    click.option(
        "--max-instances",
        type=click.IntRange(1),
        metavar="N",
        help="A budget: keep the N instances with the least estimated time for all the shapes.",
    ),
    click.option(
        "--unfused",
        multiple=True,
        type=click.Choice(["bias", "scales"]),
        help="You apply this step of the shapes yourself, and every step after it.",
    ),
    click.option(
        "--allow-unserved", is_flag=True, help="Skip the shapes that no instance can run."
    ),
)


def _gpus_in(lists: Sequence[str]) -> list[str]:
    """Each list is in a form that `GPU_TARGETS` takes."""
    names = re.findall(r"[^;,\s]+", " ".join(lists))
    if lists and not names:
        raise click.UsageError("--arch names no GPU.")
    return names


def _one_gpu(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if not text:  # as from a script's unset variable
        return None
    name, *others = _gpus_in([text])
    if others:
        raise click.UsageError(f"{context.info_name} takes one GPU at a time, not '{text}'.")
    return name


arch_option = click.option(
    "--arch",
    metavar="GPU",
    callback=_one_gpu,
    help=f"The GPU, such as gfx950 or MI300X.  [default: {DEFAULT_ARCH}]",
)
compiler_option = click.option(
    "--compiler", metavar="PATH", help="The HIP compiler.  [default: that of $ROCM_PATH]"
)
lean_option = click.option(
    "--lean", is_flag=True, help="Build only the kernels that the shapes and tuned rows launch."
)
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "gpu", "cpu"]),
    default="auto",
    show_default=True,
    help="cpu is the emulator; auto takes a GPU if one fits.",
)
LIBRARY_OPTIONS = (
    lean_option,
    click.option(
        "--name",
        default="ck_gen",
        show_default=True,
        help="The CMake package, and its C++ namespace.",
    ),
    click.option(
        "--drop-in", is_flag=True, help="Also define the functions that CK's factories call."
    ),
)


def _end_with(estimate: "CompileEstimate") -> None:
    is_json = click.get_current_context().params.get("format_") == "json"
    output(f"{json.dumps(estimate._asdict()) if is_json else estimate}\n")
    note("reading CK, compiling host code and any verifying come on top of that")
    raise click.exceptions.Exit


COMPILER_OPTIONS = (
    click.option(
        "--dry-run",
        "on_estimate",
        is_flag=True,
        callback=lambda _, __, is_given: _end_with if is_given else None,
        help="Only say how many instances would be compiled, and about how long that takes.",
    ),
    click.option("-j", "--jobs", type=click.IntRange(1), help="[default: by cores and memory]"),
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=1800,
        show_default=True,
        help="Seconds for one instance.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="Compile on this Dask scheduler's workers."),
)
_SELECTION = (
    ck_option,
    compiler_option,
    click.option(
        "--family",
        multiple=True,
        type=click.Choice(FAMILY_NAMES),
        metavar="NAME",
        help=f"Only this family: {', '.join(FAMILY_NAMES)}.",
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
    _list_option(
        "--dtype", metavar="TYPE", help="Only this type, such as bf16 or f8/f8/bf16+rowwise."
    ),
    _list_option("--layout", metavar="LAYOUT", help="Only this layout, such as rcr or NHWGC."),
    click.option(
        "--id", "ids", multiple=True, metavar="ID", help="An id, a name or a type string."
    ),
    click.option("-I", "include_dirs", multiple=True, metavar="DIR", help="A header folder."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="A macro."),
    report_option,
    keep_spilling_option,
    click.option("--runnable", is_flag=True, help="Leave out what can't run on this GPU."),
    *SHAPES_OPTIONS,
    click.option(
        "--max-split-k",
        type=click.IntRange(1),
        help="Let the ranking split K into up to this many parts, at a cost in accuracy. By "
        "default it splits only weight gradients that are summed in f32.",
    ),
    click.option("--no-derived", is_flag=True, help="Take only the instances that CK has."),
    click.option(
        "--always-derive",
        is_flag=True,
        help="Add --top derived tiles for every shape, for tune to try beside CK's.",
    ),
    click.option("--tuned", metavar="FILE", help="Only the instances of this tuned table."),
)
_NEEDS = {
    "top": "shapes",
    "compute_units": "shapes",
    "max_split_k": "shapes",
    "max_instances": "shapes",
    "unfused": "shapes",
    "always_derive": "shapes",
    "allow_unserved": "shapes",
    "keep_spilling": "report",
    **dict.fromkeys(("lean", "device", "on_estimate", "jobs", "timeout", "cluster"), "prebuilt"),
}
"""The options that do nothing without another one, in a command that has both."""
_BESIDE_DRIVER = ("driver", "table", "timeout", "allow_unserved")


def with_options(options: Sequence[Decorator]) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _take_selection(options: dict[str, Any]) -> Selection:
    """Removes the options that it takes."""
    require_companions()

    def take(names: Sequence[str]) -> list[Any]:
        return [options.pop(name, None) for name in names]

    return Selection(
        Sources(*take(Sources._fields)),
        InputFiles(*take(("shapes", "tuned", "report"))),
        Filters(*take(Filters._fields)),
        RankingOptions(*take(RankingOptions._fields)),
    ).with_table_from_sources()


def selecting_from(sources: Decorator) -> Decorator:
    """Give a command the options that choose instances, as its `selection` argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_selection(**options: Any) -> None:
            command(selection=_take_selection(options), **options)

        return with_options([sources, arch_option, *_SELECTION])(with_selection)

    return decorate


_sources_argument = click.argument("paths", nargs=-1, metavar="[SOURCE]...")
selecting = selecting_from(_sources_argument)


def selecting_for_gpus(command: Command) -> Command:
    """Like `selecting`, with a selection for each of several GPUs in the argument `selections`."""

    @functools.wraps(command)
    def with_selections(**options: Any) -> None:
        names = _gpus_in(options.pop("gpus"))
        selection = _take_selection(options)
        if len(names) > 1 and selection.files.shape_files:
            _require_one_card_of_each_chip(names)
        for_each = [selection.with_sources(arch=name) for name in names]
        command(selections=for_each or [selection], **options)

    gpus_option = click.option(
        "--arch",
        "gpus",
        multiple=True,
        metavar="GPU",
        help=f"A GPU, or a list of them; may be repeated.  [default: {DEFAULT_ARCH}]",
    )
    return with_options([_sources_argument, gpus_option, *_SELECTION])(with_selections)


def _require_one_card_of_each_chip(names: Sequence[str]) -> None:
    from ck_gen.ck.gpus import find_gpu

    cards: dict[str, str] = {}
    for gpu in map(find_gpu, names):
        if (other := cards.setdefault(gpu.name, gpu.card.name)) != gpu.card.name:
            raise click.UsageError(
                f"The {other} and the {gpu.card.name} are both {gpu.name}, and shapes are ranked "
                "for one card of each chip. Name one; its kernels run on both."
            )


def require_companions() -> None:
    """Refuse an option that does nothing without another one, such as `--top` alone."""
    context = click.get_current_context()
    flags = {
        parameter.name: parameter.opts[-1]
        for parameter in context.command.params
        if context.get_parameter_source(parameter.name or "") == ParameterSource.COMMANDLINE
    }
    if "driver" in flags:
        if idle := [flag for name, flag in flags.items() if name not in _BESIDE_DRIVER]:
            raise click.UsageError(f"{idle[0]} has no effect on a --driver that is already built.")
        return
    for name in ("no_derived", "max_instances"):
        if {"always_derive", name} <= flags.keys():
            raise click.UsageError(f"--always-derive and {flags[name]} contradict each other.")
    for name, needed in _NEEDS.items():
        if name in flags and not context.params.get(needed, True):
            raise click.UsageError(f"{flags[name]} needs --{needed}.")


def format_option(*choices: str) -> Decorator:
    return click.option(
        "--format", "format_", type=click.Choice(choices), default=choices[0], show_default=True
    )
