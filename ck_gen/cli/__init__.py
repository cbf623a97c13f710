"""The command line. It holds no logic, and imports each command's work only to run it."""

# Importing these adds their commands.
from ck_gen.cli import comparing, compiling, inductor, instances, packaging, running, workload  # noqa: F401
from ck_gen.cli.app import main

__all__ = ["main"]
