"""cache."""

import re

import click

import ck_gen
from ck_gen.cli.app import main, note, output

_SIZE = re.compile(r"0|(\d{1,9}(?:\.\d+)?) ?([KMGT])(i?)B?", re.IGNORECASE)


def _bytes(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (size := _SIZE.fullmatch(text)):
        raise click.BadParameter(f"'{text}' is not a size such as 500MB, 20GB or 0.")
    if text == "0":
        return 0
    number, prefix, binary = size.groups()
    return int(float(number) * (1024 if binary else 1000) ** " KMGT".index(prefix.upper()))


@main.command(epilog="--prune 20GB")
@click.option(
    "--prune",
    metavar="SIZE",
    callback=_bytes,
    help="Remove the oldest compiled and parsed results, until they take at most this much.",
)
@click.option("--shared", is_flag=True, help="The cache that $CK_GEN_SHARED_CACHE names.")
def cache(prune: int | None, shared: bool) -> None:
    """Show the size of the cache, or prune it."""
    from rich.filesize import decimal

    from ck_gen.io.cache import cache_dir
    from ck_gen.report.tabulate import text_table

    if prune is not None:
        note(f"removed {decimal(ck_gen.prune_cache(prune, shared=shared))}")
    sizes = ck_gen.cache_sizes(shared=shared)
    rows = [[part, decimal(size)] for part, size in sorted(sizes.items())]
    output(text_table(["part", "size"], rows))
    note(f"{decimal(sum(sizes.values()))} in {'the shared cache' if shared else cache_dir()}")
