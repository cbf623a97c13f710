"""inductor."""

import contextlib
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

_NEXT_STEPS = """
To use it under torch.compile(mode="max-autotune"):
  pip install {wheel}
  export TORCHINDUCTOR_MAX_AUTOTUNE_GEMM_BACKENDS=ATEN,TRITON,CK
  export TORCHINDUCTOR_MAX_AUTOTUNE_CONV_BACKENDS=ATEN,TRITON,CK"""


@main.command(epilog="--arch gfx942 -o dist")
@selecting_for_gpus
@click.option(
    "--pool",
    type=click.Choice(["default", "full"]),
    default="default",
    help="Three paddings of each GEMM, or all eight.",
)
@output_option
@click.option(
    "--prebuilt", is_flag=True, help="Compile and verify the ops now, so that Inductor needn't."
)
@lean_option
@device_option
@with_options(COMPILER_OPTIONS)
def inductor(selections: list[Selection], folder: str, **options: Any) -> None:
    """Build the ck4inductor wheel for PyTorch."""
    from ck_gen.commands.build_wheel import wheel_for

    with noting_cpu_time() if options["prebuilt"] else contextlib.nullcontext():
        wheel = wheel_for(selections, folder, **options)
    output(f"{wheel}\n")
    note(_NEXT_STEPS.format(wheel=shlex.quote(str(wheel))))
