"""The command line. It holds no logic, and imports each command's work only to run it."""

# Importing these adds their commands.
from ck_gen.cli import (  # noqa: F401
    cache,
    comparing,
    compiling,
    inductor,
    instances,
    packaging,
    running,
    workload,
)
from ck_gen.cli.app import main

__all__ = ["main"]
