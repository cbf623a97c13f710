"""The command line. It holds no logic, and imports each command's work only to run it."""

from ck_gen.cli import compiling, inductor, instances  # noqa: F401  (they register their commands)
from ck_gen.cli.app import main

__all__ = ["main"]
