"""The command group: where results, messages and errors go."""

import gc
import logging
import os
import shutil
import signal
import sys
from typing import Any

import click

from ck_gen import __version__
from ck_gen.errors import CkGenError, UsageError


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "ck-gen: warning: " if record.levelno >= logging.WARNING else ""
        note(prefix + record.getMessage())


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        log = logging.getLogger("ck_gen")
        log.setLevel(logging.INFO)
        log.addHandler(messages := _Messages())
        # Catalogs are millions of small objects without cycles; looking for some takes seconds.
        gc.set_threshold(100_000)
        # So that a job scheduler's signal stops the compilers too, as Ctrl-C does.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except CkGenError as error:
            note(error.report())
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except BrokenPipeError:  # `ck-gen list | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            note(f"{error.filename or 'ck-gen'}: error: {error.strerror or error}")
            ctx.exit(1)
        finally:
            log.removeHandler(messages)
            signal.signal(signal.SIGTERM, before)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Read, choose, check and emit Composable Kernel (CK) instances."""


def note(message: str) -> None:
    click.echo(message, err=True)


def output(text: str) -> None:
    click.echo(os.fsencode(text), nl=False)


def terminal_width() -> int | None:
    """Text that goes to a file or a pipe is never cut."""
    is_limited = sys.stdout.isatty() or "COLUMNS" in os.environ
    return shutil.get_terminal_size().columns if is_limited else None
