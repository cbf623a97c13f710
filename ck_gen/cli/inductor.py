"""inductor."""

import shlex
from typing import Any

import click

import ck_gen
from ck_gen.ck import DEFAULT_ARCH
from ck_gen.cli.app import main, note, output
from ck_gen.cli.options import (
    SHAPES_OPTIONS,
    ck_option,
    keep_spilling_option,
    output_option,
    report_option,
    require_companions,
    with_options,
)

_NEXT_STEPS = """
To use it under torch.compile(mode="max-autotune"):
  pip install {wheel}
  export TORCHINDUCTOR_MAX_AUTOTUNE_GEMM_BACKENDS=ATEN,TRITON,CK
  export TORCHINDUCTOR_MAX_AUTOTUNE_CONV_BACKENDS=ATEN,TRITON,CK"""


@main.command()
@ck_option
@click.option(
    "--arch",
    multiple=True,
    metavar="GPU",
    help=f"A GPU; may be repeated.  [default: {DEFAULT_ARCH}]",
)
@click.option(
    "--pool",
    type=click.Choice(["default", "full"]),
    default="default",
    help="Three paddings of each GEMM, or all eight.",
)
@click.option("--no-derived", is_flag=True, help="Offer only the rows of CK's own tables.")
@output_option
@report_option
@keep_spilling_option
@with_options(SHAPES_OPTIONS)
def inductor(
    no_derived: bool, folder: str, report: str | None, shapes: str | None, **options: Any
) -> None:
    """Build the ck4inductor wheel for PyTorch."""
    require_companions()
    read = ck_gen.CompileReport.read(report) if report else None
    options["shapes"] = ck_gen.read_shapes(shapes) if shapes else None
    wheel = ck_gen.build_inductor_wheel(folder, derived=not no_derived, report=read, **options)
    output(f"{wheel}\n")
    note(_NEXT_STEPS.format(wheel=shlex.quote(str(wheel))))
