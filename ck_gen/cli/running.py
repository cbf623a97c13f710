"""verify, repro and emulate."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

import ck_gen
from ck_gen.cli.app import main, note, noting_cpu_time, output
from ck_gen.cli.options import (
    COMPILER_OPTIONS,
    arch_option,
    compiler_option,
    device_option,
    format_option,
    lean_option,
    selecting,
    with_options,
)
from ck_gen.commands.selection import Selection
from ck_gen.errors import counted

_SIZE_HELP = (
    "MxNxK[xB][,split_k=,lda=,ldb=,ldc=], or for a convolution "
    "G=,N=,C=,K=,image=,filter=,stride=,pad=,dilation=,gap="
)


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[float]:
    return [click.FLOAT(word, option, context) for word in text.split(",")] if text else []


_state_option = click.option(
    "--epilogue-state",
    metavar="X,Y...",
    callback=_numbers,
    help="The numbers that c_op is constructed from.  [default: -6,10,3...]",
)


@main.command(epilog="--id 0d39f3e0e9fd --size 128x256x512")
@selecting
@format_option("table", "json")
@click.option(
    "--size",
    "sizes",
    multiple=True,
    help=f"{_SIZE_HELP}  [default: small ones that reach each kernel]",
)
@device_option
@_state_option
@lean_option
@with_options(COMPILER_OPTIONS)
def verify(selection: Selection, format_: str, **options: Any) -> None:
    """Run instances, and compare them with a reference."""
    from ck_gen.report import verified

    catalog, tuned = selection.load_with_table()
    with noting_cpu_time():
        report = ck_gen.verify(catalog, ck=selection.sources.ck, tuned=tuned, **options)
    output(report.to_json() if format_ == "json" else verified.table(report))
    note(verified.summary(report))
    sys.exit(not report.ok)


@main.command(epilog="0d39f3e0e9fd --size 128x256x512 -o repro.cpp")
@click.argument("id_", metavar="ID")
@selecting
@click.option("--size", default="", help=_SIZE_HELP)
@_state_option
@click.option("-o", "--output", "file", metavar="FILE", help="[default: standard output]")
def repro(id_: str, selection: Selection, size: str, file: str | None, **options: Any) -> None:
    """Write one instance as a standalone program."""
    from ck_gen.library.reproducer import save_reproducer

    name = Path(file or "repro.cpp").name
    text = ck_gen.reproducer(
        selection.load(), id_, size, ck=selection.sources.ck, file_name=name, **options
    )
    if file:
        save_reproducer(text, Path(file))
    else:
        output(text)


@main.command(context_settings={"allow_interspersed_args": False}, epilog="./repro")
@arch_option
@compiler_option
@click.argument("command", nargs=-1, required=True, metavar="PROGRAM [ARGUMENT]...")
def emulate(command: tuple[str, ...], arch: str | None, compiler: str | None) -> None:
    """Run a HIP program, such as a reproducer, without a GPU."""
    from ck_gen.commands.emulate import emulate

    emulation = emulate(command, arch, compiler)
    if emulation.kernels:
        note(f"{counted(emulation.kernels, 'kernel')} ran on the emulator")
    else:
        note("warning: no kernel ran on the emulator; was the program built for this --arch?")
    if emulation.status < 0:
        note(f"{command[0]} crashed: {signal.strsignal(-emulation.status)}")
    sys.exit(emulation.status if emulation.status >= 0 else 128 - emulation.status)  # as a shell
