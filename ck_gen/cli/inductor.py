"""inductor."""

import shlex

import click

from ck_gen.cli.app import main, note, output
from ck_gen.cli.options import output_option, selecting_for_gpus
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
def inductor(selections: list[Selection], folder: str, pool: str) -> None:
    """Build the ck4inductor wheel for PyTorch."""
    from ck_gen.commands.build_wheel import wheel_for

    wheel = wheel_for(selections, folder, pool)
    output(f"{wheel}\n")
    note(_NEXT_STEPS.format(wheel=shlex.quote(str(wheel))))
