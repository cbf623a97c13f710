"""The command line. It holds no logic, and imports each command's work only to run it."""

from ck_gen.cli import instances  # noqa: F401  (registers its commands)
from ck_gen.cli.app import main

__all__ = ["main"]
