"""Build a package with the real compiler, and install it."""

import os
import sys

from tools.support.toolchain import HIPCC, run


def command(*arguments, **options):
    return run(sys.executable, "-m", "ck_gen", *arguments, **options)


def installed(folder, *options):
    """The environment in which Python finds the package."""
    wheel = command("package", *options, "--lean", "--compiler", HIPCC, "-o", "dist", cwd=folder)
    pip = sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target=site"
    run(*pip, wheel.strip(), cwd=folder)
    return {**os.environ, "PYTHONPATH": str(folder / "site"), "ROCM_PATH": str(HIPCC.parents[1])}
