"""What commands print: tables and JSON on standard output, notes on standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

_LONG = 50  # items


def printable(text: str) -> str:
    """Escapes control characters, so that text from a manifest or a server cannot control the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Failure(click.ClickException):
    """Ends a command with one line, and exit status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def say(text: str) -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar. The bar is shown only on a terminal, and for long work."""
    hidden = total < _LONG or not sys.stderr.isatty()
    with click.progressbar(length=total, file=sys.stderr, show_pos=True, hidden=hidden) as bar:
        yield bar.update


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns that are empty all the way down are left out."""
    cells = [header, *([printable("" if cell is None else str(cell)) for cell in row] for row in rows)]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = (
        "   ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in zip(*columns, strict=True)
    )
    click.echo("\n".join(lines))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
