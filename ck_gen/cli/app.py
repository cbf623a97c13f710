"""The command group: where results, messages and errors go."""

import contextlib
import gc
import logging
import os
import shutil
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from ck_gen import __version__
from ck_gen.errors import CkGenError, UsageError


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "ck-gen: warning: " if record.levelno >= logging.WARNING else ""
        note(prefix + record.getMessage())


class _Command(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """A command's epilog is an example, which must stay on one line to be copied."""
        with formatter.section("Example"):
            formatter.write(f"  ck-gen {self.name} {self.epilog}".rstrip() + "\n")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would let a second value replace the first in silence."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            is_single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if is_single and count > 1:
                raise click.UsageError(f"{option.opts[-1]} can be given only once.", ctx)
        return super().parse_args(ctx, args)


@contextlib.contextmanager
def _signals_as_ctrl_c() -> Iterator[None]:
    """So that a job scheduler or a closed terminal stops the compilers too. `nohup` still holds."""
    before = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Group(click.Group):
    command_class = _Command

    def invoke(self, ctx: click.Context) -> Any:
        log = logging.getLogger("ck_gen")
        log.setLevel(logging.INFO)
        log.addHandler(messages := _Messages())
        # Catalogs are millions of small objects without cycles; looking for some takes seconds.
        gc.set_threshold(100_000)
        try:
            with _signals_as_ctrl_c():
                return super().invoke(ctx)
        except CkGenError as error:
            note(error.report())
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except BrokenPipeError:  # `ck-gen list | head`
            ctx.exit(128 + signal.SIGPIPE)
        except OSError as error:
            note(f"{error.filename or 'ck-gen'}: error: {error.strerror or error}")
            ctx.exit(1)
        finally:
            log.removeHandler(messages)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Read, choose, check and emit Composable Kernel (CK) instances."""


def note(message: str) -> None:
    click.echo(message, err=True)


@contextlib.contextmanager
def noting_cpu_time() -> Iterator[None]:
    """That of this process and of the programs that it runs, but not that of a cluster."""
    from ck_gen.io.progress import duration

    before = sum(os.times()[:4])
    yield
    note(f"took {duration(sum(os.times()[:4]) - before)} of CPU time")


def output(text: str) -> None:
    """An unbuffered stream may take only a part, and tells of a full disk at the next write."""
    stream, rest = sys.stdout.buffer, memoryview(text.encode(errors="surrogateescape"))
    try:
        while rest:
            rest = rest[stream.write(rest) :]
        stream.flush()
    except OSError:
        # Python would try to write what is buffered once more as it ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def terminal_width() -> int | None:
    """Text that goes to a file or a pipe is never cut."""
    is_limited = sys.stdout.isatty() or "COLUMNS" in os.environ
    return shutil.get_terminal_size().columns if is_limited else None
