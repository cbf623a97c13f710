"""package."""

import shlex
from typing import Any

import click

from ck_gen.cli.app import main, note, noting_cpu_time, output
from ck_gen.cli.options import (
    COMPILER_OPTIONS,
    device_option,
    lean_option,
    output_option,
    selecting_for_gpus,
    with_options,
)
from ck_gen.commands.selection import Selection


@main.command(epilog="--shapes shapes.csv --name my_kernels -o dist")
@selecting_for_gpus
@click.option("--name", required=True, help="The Python package, and the namespace of its ops.")
@output_option
@lean_option
@device_option
@with_options(COMPILER_OPTIONS)
def package(selections: list[Selection], **options: Any) -> None:
    """Compile and verify kernels, and write a wheel that PyTorch can call."""
    from ck_gen.commands.package import package_for

    with noting_cpu_time():
        wheel = package_for(selections, **options)
    output(f"{wheel}\n")
    note(f"To use it: pip install {shlex.quote(str(wheel))}")
