"""The command line. It holds no logic, and imports each command's work only to run it."""

from ck_gen.cli import compiling, inductor, instances, workload  # noqa: F401  (they add commands)
from ck_gen.cli.app import main

__all__ = ["main"]
